"""Verdicts and notes in the page: beside a colleague, while typing, and on a bad network."""

import random
import time

from playwright.sync_api import expect

from testkit.browser import launch_chromium, sign_in, watched_page
from testkit.review_page import (
    hold_next_request,
    review,
    says,
    shows,
    stopped_clock,
    type_at,
    verdict,
    writing,
)
from testkit.servers import PATIENCE
from testkit.verdicts import EXPECTED, add, flagged

# Holds up each request and each answer, by chance.
SLOW_NETWORK = """
let seed = %d;
const draw = () => (seed = (seed * 48271) %% 2147483647) %% 80;
const pause = () => new Promise((resolve) => setTimeout(resolve, draw()));
const plain = fetch;
window.fetch = (...request) => pause().then(() => plain(...request)).finally(pause);
"""
READY_FOR = """() => {
  const ready = (selector) => document.querySelector(`main[aria-busy=false] ${selector}`);
  if (ready(".list .notice")) return "nothing";
  if (ready(".card") && !location.hash.includes("images")) return "start";
  return ready(".judging:not([aria-disabled])") && ready("details .facts dd").textContent;
}"""
LABELS = {"c": "outlier", "d": "inlier", "u": "uncertain"}


def test_two_browsers_at_random_speeds_lose_no_verdict_and_judge_no_image_twice(
    service, browser, page
):
    chance, pressed = random.Random(0), {}
    with writing(service) as tx:
        for n in range(52):
            study = f"1.{n // 4}.{chance.randrange(3)}"
            add(tx, flagged("paddle"), study_instance_uid=study)
    second = launch_chromium(browser.browser_type)
    with second, watched_page(second, service.url) as other:
        pages, done, deadline = {"ann": page, "ben": other}, set(), time.monotonic() + 5 * PATIENCE
        for seed, (name, own) in enumerate(pages.items(), 1):
            own.add_init_script(SLOW_NETWORK % seed)
            sign_in(own, service.tokens[name])
        while len(done) < 2:
            assert time.monotonic() < deadline
            name = chance.choice(list(pages))
            time.sleep(chance.expovariate(8))
            state = pages[name].evaluate(READY_FOR)
            if state == "nothing":
                done.add(name)
            elif state == "start":
                pages[name].keyboard.press("s")
            elif state and state not in pressed:
                pressed[state] = f"token:{name}", LABELS[key := chance.choice("cdu")]
                pages[name].keyboard.press(key)
            elif state:
                assert pressed[state][0] == f"token:{name}", "both were handed one image"

    histories = {one["id"]: review(service, one)["history"] for one in service.results()}
    assert len(pressed) == 52
    assert {id: [(v["reviewer"], v["label"]) for v in all] for id, all in histories.items()} == {
        id: [given] for id, given in pressed.items()
    }
    assert {name for name, _ in pressed.values()} == {"token:ann", "token:ben"}


def test_a_colleagues_verdict_is_replaced_only_once_seen_and_undo_returns_it(
    service, client, page, flags
):
    first, second, third = flags
    ben = client("ben")
    ben.put(f"/v1/images/{first['id']}/review", json={"label": "uncertain", "note": "His note"})
    his = review(service, first)
    page.keyboard.press("d")
    says(page, "Not saved. The verdict has changed")
    expect(page.locator(".history li")).to_contain_text(["His note"])
    shows(page, first)
    page.keyboard.press("n")
    page.keyboard.type("Her note\n")
    expect(page.locator(".notes p")).to_have_text("Her note")
    assert review(service, first)["history"] == his["history"]

    page.keyboard.press("d")
    shows(page, second)
    page.keyboard.press("d")
    shows(page, third)
    service.http.delete(f"/v1/images/{second['id']}").raise_for_status()
    page.keyboard.press("z")
    says(page, "no such image")
    page.keyboard.press("z")
    shows(page, first)
    expect(page.locator(".history b")).to_have_text(["Dismissed (undone)", "Unsure"])
    others = {"history": None, "notes": None}
    assert review(service, first) | others == his | others

    page.keyboard.press("Escape")
    expect(page.locator(".card")).to_have_count(1)
    assert ben.put("/v1/claims/his", json={"id": third["id"]}).json()["held_by"] is None
    page.keyboard.press("s")
    says(page, "Nothing is left here that a colleague has not")
    page.locator(".card").click()
    expect(page.get_by_text("ben has this study open too")).to_be_visible()


def test_a_note_that_follows_a_verdict_is_kept_and_typing_never_judges(service, page, flags):
    _, second, third = flags
    with stopped_clock(page):
        type_at(page, "cn", 200)
        type_at(page, "check dose", 60)
        says(page, "Confirmed")
        page.keyboard.press("Enter")
    shows(page, second)

    with stopped_clock(page):
        for word in ("dose", "zoom", "check dose", "1st", "LCC", "HD", ["d", "Backspace"]):
            type_at(page, word, 150)
            page.clock.run_for(1000)
        type_at(page, "unclear", 150)
        page.clock.run_for(1000)
        page.get_by_role("button", name="Cancel").click()
        says(page, "That looked like typing")
        assert review(service, second)["history"] == []

        type_at(page, "u", 300)  # this time, N comes when the next image has just appeared
        expect(page.locator(".facts").last).to_contain_text(third["id"])
        type_at(page, [*"ncut off", "Enter"], 60)
        says(page, "Note saved")
    shows(page, third)
    assert [
        (found["label"], [note["text"] for note in found["notes"]])
        for found in (review(service, flag) for flag in flags)
    ] == [("outlier", ["check dose"]), ("uncertain", ["cut off"]), (None, [])]

    with stopped_clock(page):
        type_at(page, "un", 150)  # no letter follows, so this is no word
        page.clock.run_for(300)
        says(page, "Unsure")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert verdict(service, third) == ("uncertain", None)


def test_keys_that_run_on_do_not_judge_an_image_that_nobody_has_seen(service, page, flags):
    first, second, third = flags
    with stopped_clock(page):
        type_at(page, "cc", 200)
        expect(page.locator(".facts").last).to_contain_text(second["id"])
        type_at(page, "d2c", 350)
        says(page, "Too soon")
    shows(page, second)
    assert verdict(service, second) == (None, None)
    page.keyboard.down("d")
    shows(page, third)
    with stopped_clock(page):
        page.keyboard.down("d")  # still held
        page.keyboard.up("d")
        type_at(page, ["Control+c"], 1000)
    page.keyboard.press("ArrowLeft")
    shows(page, second)
    page.keyboard.press("ArrowLeft")
    shows(page, first)
    page.keyboard.press("ArrowLeft")  # which is not the browser's Back
    says(page, "You began with this image")
    assert [verdict(service, flag)[0] for flag in flags] == ["outlier", "inlier", None]


def test_on_a_slow_network_undo_means_the_verdict_that_is_on_its_way(service, page, flags):
    first, second, _ = flags
    page.keyboard.press("c")
    shows(page, second)

    def dismiss_and_undo():
        held = hold_next_request(page)
        with stopped_clock(page):
            type_at(page, "dz", 350)
        return held()

    dismiss_and_undo().abort()  # so there is nothing to undo
    says(page, "Not saved")
    dismiss_and_undo().continue_()
    expect(page.locator(".history b")).to_have_text("Dismissed (undone)")
    shows(page, second)
    assert verdict(service, first) == ("outlier", "incorrect_exposure")

    held = hold_next_request(page, "**/undo")
    with stopped_clock(page):
        type_at(page, "zd", 350)  # D is meant for the image that Z is bringing back
    held().continue_()
    shows(page, first)
    assert [verdict(service, flag) for flag in flags] == [(None, None)] * 3


def test_a_save_that_hangs_says_so_and_holds_up_nothing_else(service, page, flags):
    first, second, third = flags
    held = hold_next_request(page)
    with stopped_clock(page):
        type_at(page, "c", 1000)
        held().fetch()  # it arrives, and its answer does not
        says(page, "Saving…")
        page.clock.run_for(10_000)
        says(page, "did not answer in time")
    page.keyboard.press("c")
    shows(page, second)
    assert len(review(service, first)["history"]) == 1

    held = hold_next_request(page)
    page.keyboard.press("d")
    held()
    page.keyboard.press("ArrowRight")
    shows(page, third)
    page.keyboard.press("u")
    expect(page.locator(".card")).to_have_count(1)
    assert verdict(service, third) == ("uncertain", None)


def test_notes_undo_and_withdrawal_outlast_a_reload(service, page, flags):
    first, second, _ = flags
    page.route("**/note", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Note").click()
    page.keyboard.type("No verdict yet\n")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.get_by_role("button", name="Save").click()
    says(page, "Note saved")
    page.reload()
    shows(page, first)
    expect(page.locator(".notes p")).to_have_text("No verdict yet")

    page.get_by_role("button", name="Dismiss").click()
    shows(page, second)
    page.reload()
    page.get_by_role("button", name="Undo").click()
    shows(page, first)
    page.get_by_role("button", name="Unsure").click()
    shows(page, second)
    page.goto(f"/#/images/{first['id']}")
    shows(page, first)
    page.get_by_role("button", name="Withdraw verdict").click()
    history = ["Verdict withdrawn", "Unsure", "Dismissed (undone)"]
    expect(page.locator(".history b")).to_have_text(history)


def test_expected_findings_are_left_out_and_one_key_judges_like_flags(service, page):
    with writing(service) as tx:
        for result in [EXPECTED] * 4:
            add(tx, result, study_instance_uid="1.1")
        for category in ("paddle", "implant", "implant", "implant"):
            add(tx, flagged(category), study_instance_uid="1.2")
    *implants, paddle = service.results(study_instance_uid="1.2")
    sign_in(page, service.tokens["ann"])
    expect(page.locator(".card")).to_have_count(4)
    expect(page.locator(".count").first).to_have_text("4")
    page.get_by_label("Expected findings").select_option("Included")
    expect(page.get_by_text("Expected: Implant")).to_have_count(4)

    page.keyboard.press("s")
    shows(page, implants[0])
    page.keyboard.press("a")
    shows(page, paddle)
    assert [verdict(service, one) for one in implants] == [("outlier", "implant")] * 3
    expect(page.get_by_role("button", name="like flags")).to_have_count(0)
    page.keyboard.press("z")
    shows(page, implants[0])
    assert [verdict(service, one) for one in (*implants, paddle)] == [(None, None)] * 4
    page.keyboard.press("x")
    shows(page, paddle)
    assert [verdict(service, one) for one in implants] == [("inlier", None)] * 3
