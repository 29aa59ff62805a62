"""Finding things in the page: the search, the place in the list, and the overview's links."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from mammoqc_service.review import verdicts
from mammoqc_service.review.verdicts import Opinion
from testkit.browser import sign_in, watched_page
from testkit.review_page import shows, writing
from testkit.senders import image, to_bytes
from testkit.verdicts import EXPECTED, PASSED, add, flagged

NOON = datetime(2024, 1, 3, 12, tzinfo=UTC)  # in Auckland, one in the morning of the 4th


@pytest.fixture
def auckland(browser, service):
    with watched_page(browser, service.url, timezone_id="Pacific/Auckland") as page:
        yield page


def test_an_accession_number_finds_its_study(service, page, blank):
    study = {"AccessionNumber": "Ä 24/7", "StudyInstanceUID": "1.2", "StudyDate": "20240229"}
    study["SpecificCharacterSet"] = "ISO_IR 192"
    flag = service.post(to_bytes(blank(**study))).json()
    service.post(to_bytes(image(**study)))
    for site in ("North", "South"):
        service.post(to_bytes(blank(AccessionNumber="7", InstitutionName=site)))
    sign_in(page, service.tokens["ben"])

    def search(text):
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")

    search(" Ä 24/7")
    shows(page, flag)
    expect(page.locator(".facts").first).to_contain_text("Study date29 Feb 2024")
    search("7")
    expect(page.locator(".notice a")).to_contain_text(["South", "North"])
    search("8")
    expect(page.locator(".notice")).to_contain_text("No image has this id, UID or accession number")


def test_a_long_list_grows_keeps_its_place_and_follows_changes(service, client, auckland):
    page, cards = auckland, auckland.locator(".card")
    with writing(service) as tx:
        for hours in range(80):
            site = "South" if hours < 4 else "North"
            add(tx, flagged("implant"), site=site, received_at=NOON + timedelta(hours=hours))
    north = service.results(site="North")
    page.clock.install()
    sign_in(page, service.tokens["ann"])
    expect(page.locator(".count").first).to_have_text("80")
    page.get_by_label("Site").select_option("North")
    expect(page.locator(".count").first).to_have_text("76")
    page.get_by_label("Site").press("s")  # which would choose South
    shows(page, north[0])
    page.get_by_role("link", name="Worklist").click()
    expect(page.get_by_label("Site")).to_have_value("North")
    expect(cards).to_have_count(48)
    cards.last.scroll_into_view_if_needed()
    expect(cards).to_have_count(76)

    card = page.locator(f".card[href*='{north[55]['id']}']")
    for come_back in (page.go_back, lambda: page.keyboard.press("Escape")):
        card.click()
        shows(page, north[55])
        come_back()
        expect(card).to_be_in_viewport()
    page.reload()
    expect(card).to_be_in_viewport()

    for result in north[:20]:
        client("ben").put(f"/v1/images/{result['id']}/review", json={"label": "inlier"})
    page.clock.fast_forward(10_000)
    expect(page.locator(".count").first).to_have_text("56")
    expect(cards).to_have_count(56)
    expect(card).to_be_in_viewport()

    page.get_by_label("Received from").fill("2024-01-05")
    page.get_by_label("To", exact=True).fill("2024-01-05")
    hours = [f"5 Jan 2024, {hour:02}:00" for hour in reversed(range(24))]
    expect(page.locator(".card time")).to_have_text(hours)


def test_the_overview_takes_dates_sorts_and_links_to_just_what_it_counts(service, auckland):
    page = auckland
    with writing(service) as tx:

        def arrive(result, label=None, hours=0, site="North", **facts):
            received_at = NOON + timedelta(hours=hours)
            seq = add(tx, result, site=site, device="Model", received_at=received_at, **facts)
            if label:
                verdicts.give(tx, seq, "token:a", Opinion(label=label))

        arrive(flagged("implant"), hours=-13)
        arrive(flagged("implant"), "uncertain")
        arrive(EXPECTED)
        arrive(flagged("paddle", "implant"))
        arrive(flagged("implant"), backfill=True)
        arrive(flagged("paddle"), site="South")
        for _ in range(3):
            arrive(PASSED, "outlier")
        arrive(flagged("implant"), hours=13)

    sign_in(
        page, service.tokens["ben"], at="/#/overview?by=device&since=2024-01-03&until=2024-01-03"
    )
    expect(page.locator(".tile b")).to_have_text(
        ["57.1%", "\N{EN DASH}", "1", "2", re.compile("^3")]
    )
    names = page.locator("tbody th")
    expect(names).to_have_text(["Model · North", "Model · South"])
    page.get_by_role("button", name="Flag rate").click()
    expect(names).to_have_text(["Model · South", "Model · North"])
    names.first.get_by_role("link").click()
    expect(page.locator(".card")).to_have_count(1)

    page.get_by_role("link", name="Overview").click()
    page.get_by_label("By category").check()
    expect(page.locator("tr", has_text="Implant").locator("td").first).to_have_text("2 of 7")
    page.get_by_role("link", name="Implant").click()
    expect(page.locator(".card")).to_have_count(2)
    page.get_by_label("Only live images").uncheck()
    expect(page.locator(".card")).to_have_count(3)

    page.get_by_role("link", name="Overview").click()
    page.get_by_label("To (UTC)").fill("2024-01-04")
    expect(page.locator(".tile p").first).to_have_text("5 of 8 images")
    page.get_by_label("Received").select_option("All time")
    expect(page.locator(".tile p").first).to_have_text("6 of 9 images")
