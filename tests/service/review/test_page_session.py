"""Signing in and out, in several tabs, and single sign-on behind nginx."""

import re
from base64 import b64encode

from playwright.sync_api import expect

from testkit.browser import sign_in, watched_page
from testkit.images import save
from testkit.review_page import hold_next_request, review, shows
from testkit.senders import to_bytes
from testkit.servers import Nginx
from testkit.service import ROOT


def is_signed_out(page):
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("img.preview, .who, .facts, .row")).to_have_count(0)


def test_signing_out_clears_every_tab_and_leaves_the_next_person_nothing(
    service, page, blank, tmp_path
):
    flag = service.post(to_bytes(blank(AccessionNumber="A77"))).json()
    page.goto("/#/upload")
    page.get_by_label("Stay signed in").check()
    page.get_by_label("Token").fill(
        f"For the caller:  Authorization: Bearer {service.tokens['ann']}"
    )
    page.keyboard.press("Enter")
    page.get_by_label("Choose files").set_input_files(save(tmp_path / "first.dcm", blank()))
    expect(page.locator(".summary")).to_have_text("1 flagged")
    other = page.context.new_page()
    other.goto(f"/#/images/{flag['id']}")
    expect(other.get_by_text("A77")).to_be_visible()

    held = hold_next_request(page, "**/v1/images")
    page.get_by_label("Choose files").set_input_files(save(tmp_path / "second.dcm", blank()))
    upload, asked = held(), []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Sign out").click()
    assert asked == ["The upload has 1 file to go. Sign out all the same?"]
    upload.continue_()
    expect(page.locator(".summary")).to_have_text("2 flagged")

    page.get_by_role("button", name="Sign out").click()
    is_signed_out(page)
    is_signed_out(other)
    sign_in(page, service.tokens["boss"], at="/#/upload")
    expect(page.get_by_text("Drop files or folders here")).to_be_visible()
    expect(page.locator(".row")).to_have_count(0)

    sign_in(other, service.tokens["ben"], at=f"/#/images/{flag['id']}")
    shows(other, flag)
    other.keyboard.press("d")
    expect(other.locator(".history span")).to_contain_text("ben")
    expect(page.locator(".who")).to_have_text("boss")
    expect(other.locator(".who")).to_have_text("ben")


def test_a_revoked_token_clears_a_page_that_nobody_touches(service, page, blank):
    flag = service.post(to_bytes(blank())).json()
    page.clock.install()
    sign_in(page, service.tokens["leaver"], at=f"/#/images/{flag['id']}")
    shows(page, flag)
    service.http.delete("/v1/tokens/leaver").raise_for_status()
    page.clock.fast_forward(20_000)
    is_signed_out(page)
    expect(page.get_by_role("alert")).to_contain_text("no longer accepts your token")


def test_the_manuals_recipe_for_single_sign_on(service, browser, blank, tmp_path):
    manual = (ROOT / "docs/reference/review.md").read_text()
    recipe = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    recipe = recipe.replace("http://127.0.0.1:8000", service.url)
    recipe = recipe.replace("mqc_...", service.tokens["sso"])
    large = blank()
    large.EncapsulatedDocument = bytes(2 << 20)  # more than nginx takes by default
    zoe = {"username": "zoe", "password": "hers"}
    with (
        Nginx(recipe, {"zoe": "hers", "max": "his"}) as proxy,
        watched_page(browser, proxy.url, http_credentials=zoe) as page,
    ):
        page.set_extra_http_headers({"X-Forwarded-User": "somebody.else"})
        page.goto("/qc/#/upload")
        expect(page.locator(".who")).to_have_text("zoe")
        page.get_by_label("Choose files").set_input_files(save(tmp_path / "large.dcm", large))
        expect(page.locator(".summary")).to_have_text("1 flagged")
        page.locator(".row").click()
        [flag] = service.results()
        shows(page, flag)
        expect(page.locator("img.preview")).to_be_visible()
        page.keyboard.press("c")
        expect(page.locator(".history span")).to_contain_text("zoe")
        shows(page, flag)

        # The proxy now knows this browser as somebody else, and the page still shows her name.
        page.set_extra_http_headers({"Authorization": f"Basic {b64encode(b'max:his').decode()}"})
        page.evaluate("document.querySelector('[aria-keyshortcuts=D]')?.click()")
        expect(page.locator(".who")).to_have_text("max")
    assert [(v["reviewer"], v["label"]) for v in review(service, flag)["history"]] == [
        ("user:zoe", "outlier")
    ]
