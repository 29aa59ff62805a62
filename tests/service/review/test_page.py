"""The page, in the Chromium that is installed."""

import codecs
import csv
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from testkit.browser import sign_in
from testkit.images import save
from testkit.review_page import says, shows
from testkit.senders import image, to_bytes

MARKUP = "<img src=x onerror=alert(1)><b>St Mary's & Co"
FORMULA = '=HYPERLINK("http://x.example","<i>")'


def test_upload_filter_open_judge_and_export(service, page, blank, tmp_path):
    hostile = {"InstitutionName": MARKUP, "Manufacturer": FORMULA, "AccessionNumber": "<u>A1</u>"}
    files = [save(tmp_path / f"<b>{n}.dcm", blank(**hostile)) for n in range(3)]
    files += [
        save(tmp_path / "elsewhere.dcm", blank()),
        save(tmp_path / "ok.dcm", image(**hostile)),
    ]
    (cut := tmp_path / "cut.dcm").write_bytes(to_bytes(image())[:-999])

    sign_in(page, service.tokens["ann"])
    expect(page.get_by_text("Nothing waits for a verdict")).to_be_visible()
    page.get_by_role("link", name="Upload images").click()
    page.get_by_label("Choose files").set_input_files([*files, cut])
    expect(page.locator(".summary")).to_have_text("4 flagged · 1 passed · 1 not checked")
    expect(page.locator(".row .name").first).to_have_text("<b>0.dcm")
    page.locator(".row .badge").first.evaluate("badge => badge.append(', another hint'.repeat(3))")
    hints, name = (page.locator(f".row .{part}").first.bounding_box() for part in ("badge", "name"))
    assert hints["x"] + hints["width"] < name["x"]

    page.get_by_role("link", name="Worklist").click()
    expect(page.locator(".card .badge")).to_have_text(["Exposure"] * 4 + ["Spot check"])
    expect(page.locator(".card img")).to_have_count(5)
    page.get_by_label("Failed").check()
    expect(page.locator(".row .reason")).to_have_text(service.results(status="failed")[0]["reason"])
    page.get_by_label("Flags").check()
    page.get_by_role("combobox", name="Site").select_option(MARKUP)
    expect(page.locator(".card .origin")).to_have_text([f"{MARKUP} · {FORMULA} Phantom 1"] * 4)

    first, second, third = service.results(flagged=True, site=MARKUP)
    [passed] = service.results(flagged=False)
    page.locator(".card").first.click()
    shows(page, first)
    expect(page.locator(".facts dd").first).to_have_text("<u>A1</u>")
    page.keyboard.press("c")
    shows(page, second)
    page.keyboard.press("n")
    page.keyboard.type("-2+3 <script>cdu1</script>\n")  # its letters are no commands
    says(page, "Note saved")
    page.keyboard.press("2")
    shows(page, third)
    page.keyboard.press("d")
    shows(page, passed)
    page.keyboard.press("c")  # there is no flag to confirm
    expect(page.locator("#toast")).to_contain_text("This image passed")
    page.get_by_role("button", name="Ordinary").click()
    expect(page.get_by_text("No image matches")).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("button", name="Export labels").click()
    assert download.value.path().read_bytes().startswith(codecs.BOM_UTF8)
    with download.value.path().open(newline="", encoding="utf-8-sig") as file:
        rows = {row["sop_instance_uid"]: row for row in csv.DictReader(file)}
    assert {uid: (row["label"], row["category"], row["note"]) for uid, row in rows.items()} == {
        first["sop_instance_uid"]: ("outlier", "incorrect_exposure", ""),
        second["sop_instance_uid"]: ("outlier", "pacemaker", "'-2+3 <script>cdu1</script>"),
        third["sop_instance_uid"]: ("inlier", "", ""),
        passed["sop_instance_uid"]: ("inlier", "", ""),
    }
    assert {(row["site"], row["device"], row["reviewer"]) for row in rows.values()} == {
        (MARKUP, f"'{FORMULA} Phantom 1", "token:ann")
    }

    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".tile b")).to_have_text(["80.0%", "67%", "0", "1", "0 to 1"])
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".card")).to_have_count(4)
    page.get_by_text("Confirmed: Pacemaker").click()
    expect(page.locator(".notes p")).to_have_text("-2+3 <script>cdu1</script>")
    assert page.locator("main script, main u, dd *, img[src=x]").count() == 0


def test_the_layers_zoom_and_the_studys_other_views(service, page, blank):
    study = {"StudyInstanceUID": "1.2.3"}
    other = service.post(to_bytes(image(ImageLaterality="R", **study))).json()
    flag = service.post(to_bytes(blank(255, **study))).json()
    box = [100, 50, 30, 200]
    boxed = f"json_replace(body, '$.hints[0].box', json('{box}'))"
    service.sql(f"UPDATE results SET body = {boxed}")
    sign_in(page, service.tokens["ben"], at="/#/images/1.2.3")  # a study opens at its flag
    shows(page, flag)

    expect(page.get_by_text("It is shown dimmed")).to_be_visible()
    frame = page.locator("img.preview").bounding_box()
    assert frame["height"] / frame["width"] == pytest.approx(320 / 256, abs=0.01)
    x, y, width, height = (side * frame["width"] / 256 for side in box)
    expected = {"x": frame["x"] + x, "y": frame["y"] + y, "width": width, "height": height}
    assert page.locator(".box").bounding_box() == pytest.approx(expected, abs=1)
    for key, layer in (("h", "img.heat"), ("b", ".box")):
        expect(page.locator(layer)).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator(layer)).to_be_hidden()
    page.keyboard.press("+")
    assert page.locator("img.preview").bounding_box()["width"] > 1.4 * frame["width"]

    expect(page.locator(".study b")).to_have_text(["R MLO", "L MLO"])
    page.keyboard.press("v")
    shows(page, other)
    expect(page.locator("img.heat")).to_be_hidden()
    expect(page.get_by_text("It is shown dimmed")).to_have_count(0)
    page.keyboard.press("r")
    expect(page.get_by_alt_text("reconstruction")).not_to_have_js_property("naturalWidth", 0)

    service.sql("DELETE FROM previews")
    page.reload()
    expect(page.get_by_text("The preview has expired")).to_be_visible()
    shows(page, other)
    page.keyboard.press("4")
    expect(page.locator(".history b")).to_have_text("Missed: Paddle")


def test_links_tokens_and_errors(service, page, blank):
    flag = service.post(to_bytes(blank(InstitutionName="A&B #1", AccessionNumber="A123"))).json()
    service.post(to_bytes(blank()))
    from_grafana = f"/#/?site={quote('A&B #1')}&device=&category=incorrect_exposure"
    sign_in(page, "not-a-token-of-this-service", at=from_grafana)
    expect(page.get_by_role("alert")).to_have_text("The service does not know that token.")
    page.get_by_label("Token").fill(service.tokens["reader"])
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    page.get_by_text("No access to pictures").click()
    shows(page, flag)
    expect(page.locator(".judging, img.preview")).to_have_count(0)
    expect(page.get_by_text("A123", exact=True)).to_have_count(0)

    for place, text in (("images/gone", "no such image"), ("upload", "needs the scope")):
        page.goto(f"/#/{place}")
        expect(page.locator(".notice")).to_contain_text(text)
    page.route("**/v1/overview*", lambda route: route.abort())
    page.goto("/#/overview")
    expect(page.get_by_role("alert")).to_contain_text("The service cannot be reached")
    page.unroute("**/v1/overview*")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_browser_itself_refuses_to_parse_text_as_markup(browser, service, page):
    policy = page.goto("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    with browser.new_page(base_url=service.url) as probe:  # the refusal is logged as an error
        probe.goto("/")
        attempt = "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
        assert probe.evaluate(attempt) == "TypeError"
