"""The page on small screens and by touch, and an automated check of its accessibility."""

import json

import pytest
from playwright.sync_api import expect

from testkit.browser import accessibility_faults, overflows, sign_in, watched_page
from testkit.images import save
from testkit.review_page import review, says, shows
from testkit.senders import image, to_bytes
from testkit.servers import until

SCREENS = {"phone": (360, 740), "tablet": (768, 1024)}
FINDINGS = {
    "grade": "moderate",
    "landmarks": {"nipple": [128, 160], "pectoral_line": [[0, 200], [80, 0]]},
    "checks": {
        "no_skin_fold": {"met": False, "evidence": "A fold is seen.", "box": [10, 20, 60, 40]},
        "pectoral_to_pnl": {"met": True, "evidence": "It reaches the line."},
        "sharpness": {"met": None, "evidence": "The image is too small."},
    },
}


@pytest.fixture
def flag(service, blank):
    """With a grade, landmarks, and a check of each answer. A failed image is there too."""
    for check in FINDINGS["checks"].values():
        check["attribute"] = "positioning"
    site = {"InstitutionName": "The Breast Screening Unit of the Northern District Hospital"}
    flag, _ = (service.post(to_bytes(blank(StudyInstanceUID="1.2", **site))).json() for _ in "ab")
    parts = (f"'$.{name}', json('{json.dumps(part)}')" for name, part in FINDINGS.items())
    service.sql(f"UPDATE results SET body = json_set(body, {', '.join(parts)})")
    service.post(to_bytes(image(**site))[:-999])
    return flag


def tour(page, service, flag, upload):
    """Yields on each page."""
    page.goto("/")
    expect(page.get_by_label("Token")).to_be_visible()
    yield "sign-in"
    sign_in(page, service.tokens["ann"])
    expect(page.locator(".card")).to_have_count(2)
    yield "worklist"
    page.get_by_label("Failed").check()
    expect(page.locator(".row")).to_have_count(1)
    yield "failed"
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    yield "overview"
    page.get_by_role("link", name="Upload").click()
    page.get_by_label("Choose files").set_input_files(upload)
    expect(page.locator(".summary")).to_have_text("1 flagged")
    yield "upload"
    page.goto(f"/#/images/{flag['id']}")
    shows(page, flag)
    yield "image"
    page.get_by_role("button", name="Note").click()
    yield "note"


def test_no_page_has_a_serious_fault_of_accessibility(service, page, flag, blank, tmp_path):
    for name in tour(page, service, flag, save(tmp_path / "a.dcm", blank())):
        assert not accessibility_faults(page), name


@pytest.mark.parametrize("screen", SCREENS)
def test_a_small_screen_is_readable_and_works_by_touch(
    service, browser, flag, blank, tmp_path, screen
):
    width, height = SCREENS[screen]
    touch = {"viewport": {"width": width, "height": height}, "has_touch": True, "is_mobile": True}
    with watched_page(browser, service.url, **touch) as page:
        for name in tour(page, service, flag, save(tmp_path / "a.dcm", blank())):
            assert not overflows(page), name
            for text in page.locator(".reason, .hint p, tbody th").all():
                assert text.bounding_box()["width"] > 120, name
        page.get_by_role("textbox").fill("By touch")
        page.get_by_role("button", name="Save").tap()
        says(page, "Note saved")
        assert review(service, flag)["notes"][0]["text"] == "By touch"

        def box(selector):
            return page.locator(selector).first.bounding_box()

        assert box("#toast")["y"] > box("#bar")["height"]
        assert box(".findings")["y"] <= box(".categories")["y"]
        page.locator(".pane").first.scroll_into_view_if_needed()
        before, pane = box("img.preview")["width"], box(".pane")
        x, y = pane["x"] + pane["width"] / 2, pane["y"] + pane["height"] / 2
        session = page.context.new_cdp_session(page)
        for step, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
            points = [{"x": x - reach, "y": y}, {"x": x + reach, "y": y}]
            session.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        zoomed = f"document.querySelector('img.preview').width > {2.8 * before}"
        until(lambda: page.evaluate(zoomed))


def test_grade_checks_and_landmarks_are_shown_even_if_the_heat_map_fails(service, page, flag):
    page.route("**/heat", lambda route: route.fulfill(status=500))
    sign_in(page, service.tokens["ben"], at=f"/#/images/{flag['id']}")
    shows(page, flag)
    expect(page.get_by_text("The heat map did not load")).to_be_visible()
    expect(page.locator(".hint .line span")).to_have_text("likely")
    expect(page.locator(".checks .badge")).to_have_text("Grade: moderate")
    expect(page.locator(".criterion:visible")).to_have_text("Not met: No skin foldA fold is seen.")
    expect(page.locator(".checks summary")).to_have_text(["1 met", "1 cannot be told"])
    expect(page.locator(".box[data-rank=check]")).to_be_visible()

    def middle(selector):
        box = page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    assert middle(".landmarks circle") == pytest.approx(middle("img.preview"), abs=1)
    page.keyboard.press("l")
    expect(page.locator(".landmarks")).to_be_hidden()
