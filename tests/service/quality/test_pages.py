"""The quality pages in Chromium, used by a lead, a reviewer and a radiographer."""

import zipfile
from contextlib import closing
from datetime import UTC, datetime

from playwright.sync_api import expect

from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage
from testkit.browser import (
    DESKTOP,
    accessibility_faults,
    chromium,
    overflows,
    sign_in,
    watched_page,
)
from testkit.programme import NIPPLE_LINE, SETTINGS, Programme, secret, unmet

ANN = "Ann <img src=x onerror=alert(1)>"


def fill(folder):
    storage = Storage(Settings(data_dir=folder, min_free_mb=1, **SETTINGS))
    with closing(storage.database):
        programme, now = Programme(Intake(storage, lambda: None)), datetime.now(UTC)
        programme.take(ANN, unmet("pectoral_to_pnl", "dose"), at=now, views=["LMLO", "LCC"])
        programme.take("AL", at=now, views=["LCC"])
        programme.take("Ben", at=now)


def is_sound(page):
    """For a screen reader, and at the width of a phone."""
    assert not accessibility_faults(page)
    page.set_viewport_size({"width": 375, "height": 700})
    assert not overflows(page)
    page.set_viewport_size(DESKTOP)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def name_the_radiographers(lead):
    lead.get_by_role("link", name="Radiographers").click()
    lead.locator("[name=spelling]").select_option("AL")
    lead.get_by_label("Counts as").fill(ANN)
    press(lead, "Merge")
    expect(lead.get_by_role("button", name="Separate AL")).to_be_visible()
    lead.get_by_label("Name of the token").fill("ann")
    lead.locator("select[name=operator]").select_option(ANN)
    press(lead, "Link")
    expect(lead.get_by_role("button", name="Unlink token:ann")).to_be_visible()
    is_sound(lead)


def follow_a_figure_to_its_study(lead):
    lead.get_by_role("link", name="Quality", exact=True).click()
    expect(lead.locator(".groups tbody th")).to_have_text([ANN, "Ben", "Programme"])
    expect(lead.locator(".comparison table")).not_to_contain_text("%")
    is_sound(lead)
    lead.locator(".comparison").get_by_role("link", name="2 of 3").click()
    expect(lead.locator(".counted img")).to_have_count(2)
    is_sound(lead)
    lead.locator(".counted a", has_text="L MLO").click()
    expect(lead.locator(".view .landmarks")).to_have_count(2)
    drawn = lead.locator(".view line.nipple-line").first
    assert (
        tuple(tuple(float(drawn.get_attribute(a + n)) for a in "xy") for n in "12") == NIPPLE_LINE
    )
    is_sound(lead)


def overrule(page):
    view = page.get_by_role("region", name="L MLO")
    expect(view.get_by_text("does not count in the grade")).to_contain_text("Of dose.")
    view.get_by_label("Muscle down to the nipple line").select_option("Met")
    return view


def give_feedback(lead):
    lead.get_by_role("link", name="Give feedback").click()
    lead.get_by_label("Rate to follow").select_option("unmet:pectoral_to_pnl")
    lead.get_by_label("What was said").fill("<b>Lean her in.")
    press(lead, "Record")
    expect(lead.locator(".entries .written")).to_have_text("<b>Lean her in.")


def test_from_a_figure_to_the_signed_report_through_a_restart(site, tmp_path):
    fill(tmp_path / "data")
    service = site.serve(**SETTINGS)
    with (
        chromium() as browser,
        watched_page(browser, service.url) as lead,
        watched_page(browser, service.url) as other,
    ):
        sign_in(lead, secret("lead"), "/#/records")
        press(lead, "Draw at random")
        expect(lead.locator("a.due")).to_have_count(3)
        name_the_radiographers(lead)
        follow_a_figure_to_its_study(lead)
        sign_in(other, secret("reviewer"), lead.url)
        expect(other.locator(".view")).to_have_count(2)

        view = overrule(lead)
        service.stop()
        press(lead, "Save my assessment")
        expect(lead.get_by_text("Not saved. The service cannot be reached.")).to_be_visible()
        service.start()
        press(lead, "Save my assessment")
        expect(view.locator(".badge")).to_have_text("Perfect")
        press(other, "Save my assessment")
        expect(other.get_by_text("A colleague has assessed this study")).to_be_visible()

        give_feedback(lead)
        expect(lead.locator("a.done")).to_have_count(1)
        expect(lead.get_by_role("row", name="Muscle down to the nipple")).to_contain_text("1 of 2")
        press(lead, "Sign off")
        expect(lead.get_by_text("Unchanged since")).to_be_visible()
        is_sound(lead)

        press(other, "Sign out")
        expect(other.get_by_label("Token")).to_be_visible()
        sign_in(other, secret("ann"))
        expect(other.get_by_role("heading", name=f"Your figures, {ANN}")).to_be_visible()
        expect(other.locator("nav a")).to_have_text(["Quality"])
        expect(other.locator("main")).not_to_contain_text("Ben")
        press(other, "I have read this")
        expect(other.get_by_text("Read by the radiographer")).to_be_visible()

        with lead.expect_download() as download:
            press(lead, "With tables as CSV")
        report = zipfile.ZipFile(download.value.path()).read("report.html").decode()
        assert "Read by the radiographer" in report
        assert "are those that were signed" in report
