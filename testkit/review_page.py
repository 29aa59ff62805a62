"""Steps and set-ups that the tests of the review page share."""

import re
from contextlib import closing, contextmanager

from playwright.sync_api import expect

from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Database
from testkit.servers import until


def shows(page, result):
    """Wait until this image is there to be judged."""
    expect(page.locator("main[aria-busy=false] .facts").last).to_contain_text(result["id"])
    expect(page).to_have_url(re.compile(result["id"]))
    expect(page.locator(".judging[aria-disabled=true]")).to_have_count(0)


def says(page, text):
    expect(page.locator("#toast")).to_contain_text(text)


def review(service, result):
    return service.http.get(f"/v1/images/{result['id']}/review").json()


def verdict(service, result):
    found = review(service, result)
    return found["label"], found["category"]


@contextmanager
def writing(service):
    """A transaction on a running service's database."""
    with closing(Database(Settings(data_dir=service.settings["data_dir"]))) as db, db.write() as tx:
        yield tx


@contextmanager
def stopped_clock(page):
    """The page's time moves only by `page.clock.run_for`, however busy the machine is."""
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    yield
    page.clock.resume()


def type_at(page, keys, milliseconds):
    for key in keys:
        page.keyboard.press(key)
        page.clock.run_for(milliseconds)


def hold_next_request(page, pattern="**/review"):
    """Gives a function that waits for that request, and gives its route."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: until(lambda: page.evaluate("1") and held)[0]
