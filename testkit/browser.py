"""The web page in the Chromium that is installed."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from testkit.servers import PATIENCE, program
from testkit.service import ROOT

DESKTOP = {"width": 1440, "height": 900}
_AXE = ROOT / "node_modules/axe-core/axe.min.js"
expect.set_options(timeout=1000 * PATIENCE)


def launch_chromium(browser_type):
    """Its headless shell, which draws no window of its own and so takes far less processor time."""
    return browser_type.launch(executable_path=program("chromium-headless-shell"))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright.chromium)


@contextmanager
def watched_page(browser, url, **options):
    """It fails on a script error, a breach of the policy or an outside request, in any tab."""
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def asked(request):
        if not request.url.removeprefix("blob:").startswith((url, "data:")):
            faults.append(request.url)

    with browser.new_context(**{"base_url": url, "viewport": DESKTOP} | options) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", logged)
        context.on("request", asked)
        yield context.new_page()
    assert not faults, faults


def sign_in(page, secret, at="/"):
    page.goto(at)
    page.get_by_label("Token").fill(secret)
    page.keyboard.press("Enter")


def accessibility_faults(page):
    """The serious and critical findings of axe, each with its elements."""
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    if page.evaluate("typeof axe") == "undefined":
        page.evaluate(_AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    return {
        fault["id"]: [node["html"] for node in fault["nodes"]]
        for fault in found
        if fault["impact"] in ("serious", "critical")
    }


def overflows(page):
    """Whether the page is wider than its window."""
    wider = "node => node.scrollWidth > node.clientWidth"
    return any(page.locator(name).evaluate(wider) for name in ("html", "main"))
