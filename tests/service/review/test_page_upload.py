"""Uploading through the page: real folders, an outage, a reload, and a token that only submits."""

import os

import pytest
from playwright.sync_api import expect

from testkit.browser import sign_in
from testkit.images import save
from testkit.review_page import hold_next_request, says

UNREADABLE = "The browser cannot read it"


@pytest.fixture
def files(tmp_path, blank):
    return [save(tmp_path / f"{n}.dcm", blank()) for n in range(5)]


def open_uploads(page, token):
    sign_in(page, token, at="/#/upload")
    expect(page.get_by_text("Drop files or folders here")).to_be_visible()
    return page.locator(".summary")


def drop(page, *paths):
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 200, "data": data})


def test_an_upload_goes_on_by_itself_through_a_restart(service, page, files):
    summary = open_uploads(page, service.tokens["ann"])
    service.local_worker().suspend()
    try:
        page.get_by_label("Choose files").set_input_files(files[:3])
        expect(summary).to_have_text("3 being scored")
        page.reload()
        expect(summary).to_have_text("3 being scored")
        service.kill()
        page.get_by_label("Choose files").set_input_files(files[3:])
        expect(page.get_by_text("The upload will go on by itself")).to_be_visible()
        expect(summary).to_have_text("3 being scored · 2 to go")
    finally:
        service.kill()
        service.start()
    expect(summary).to_have_text("5 flagged")
    expect(page.get_by_text("The upload will go on by itself")).to_have_count(0)


def test_a_reload_warns_and_then_tells_what_was_not_sent(service, page, files):
    summary, warnings = open_uploads(page, service.tokens["ann"]), []
    page.get_by_text("Drop files or folders here").click()  # browsers warn only after a click
    held = hold_next_request(page, "**/v1/images")
    page.get_by_label("Choose files").set_input_files(files[0])
    held()
    page.once("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.reload()
    expect(summary).to_have_text("1 not sent")
    assert warnings == ["beforeunload"]

    page.route("**/v1/images", lambda route: route.fulfill(status=500), times=3)
    page.get_by_label("Choose files").set_input_files(files[:3])
    expect(summary).to_have_text("3 not sent")
    page.get_by_role("button", name="Try these again").click()
    expect(summary).to_have_text("3 flagged")

    page.route("**/v1/images", lambda route: route.abort())
    page.get_by_label("Choose files").set_input_files(files[3])
    expect(page.locator(".row").last).to_contain_text("breaks off this transfer")


def test_a_token_that_only_submits_gets_its_results(service, page, files):
    summary = open_uploads(page, service.tokens["sender"])

    def without_waiting(route):
        route.continue_(url=route.request.url.partition("?")[0])

    page.route("**/v1/images?*", without_waiting, times=2)
    page.get_by_label("Choose files").set_input_files(files[:2])
    expect(summary).to_have_text("2 flagged")


@pytest.mark.parametrize("how", ["dropped", "picked"])
def test_each_file_of_a_folder_gets_a_true_row(service, page, blank, tmp_path, how):
    export, twice = tmp_path / "export", blank()
    for folder, ds in {"a": twice, "b": twice, "c": blank()}.items():
        (export / folder).mkdir(parents=True)
        save(export / folder / "IM000001", ds)
    save(export / os.fsdecode(b"S\xfcd.dcm"), blank())
    (export / "empty.dcm").touch()
    (export / ".DS_Store").write_text("hidden")
    (nothing := tmp_path / "nothing").mkdir()
    summary = open_uploads(page, service.tokens["ann"])
    if how == "dropped":
        drop(page, export, nothing)
        expect(page.locator(".row", has_text="nothing")).to_contain_text("holds no files")
        expect(page.locator(".row", has_text="unreadable name")).to_contain_text(UNREADABLE)
    else:
        page.get_by_label("Choose a folder").set_input_files(export)
        says(page, "The browser found 4 files")

    expect(summary).to_contain_text("2 flagged · 1 duplicate")
    expect(page.locator(".row", has_text="empty.dcm")).to_contain_text("The file is empty")
    names = page.locator(".name", has_text="IM000001").all_inner_texts()
    assert names == [f"export/{folder}/IM000001" for folder in "abc"]
    expect(page.get_by_text(".DS_Store")).to_have_count(0)


def test_a_file_whose_drive_is_gone_is_not_taken_for_an_outage(service, page, files):
    summary = open_uploads(page, service.tokens["ann"])
    held = hold_next_request(page, "**/v1/images")
    page.get_by_label("Choose files").set_input_files(files[0])
    upload = held()
    files[0].unlink()
    upload.continue_()
    expect(summary).to_have_text("1 not sent")
    expect(page.locator(".row")).to_contain_text(UNREADABLE)
