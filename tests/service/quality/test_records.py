"""Counting, merging, the sample, assessments and the sign-off."""

import csv
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from pydicom import uid

from mammoqc_service.quality import counting, listing, sample
from mammoqc_service.quality.intervals import Rate
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import sampled
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.uncounted import uncounted
from mammoqc_training.landmarks.marks import read_marks
from testkit.bench import SKIPPED
from testkit.programme import NOON, SETTINGS, VIEWS, Programme, graded, unmet

pytestmark = pytest.mark.parametrize("database_url", [None])
PERIOD = {"since": "2024-01-01", "until": "2024-12-31"}


@pytest.fixture
def lead(programme):
    return programme.client("lead")


def counts(client, **filters):
    rates = client.get("quality", params=filters).json()["total"]["rates"]
    return {key: rate["count"] for key, rate in rates.items() if rate["count"]}


def test_a_backfill_lands_in_its_own_month_and_an_impossible_date_on_the_day_of_arrival(programme):
    for year in (2019, 1900, 2900):
        programme.add(graded(acquired_at=NOON.replace(year=year)), priority=Priority.BULK)
    days = [
        item["day"] for item in programme.client("reader").get("quality/images").json()["items"]
    ]
    assert days == [str(datetime.now(UTC).date())] * 2 + ["2019-03-05"]


def test_a_study_that_is_being_taken_is_not_yet_incomplete(open_intake):
    patient = Programme(open_intake(**SETTINGS | {"study_quiet_seconds": 600}))
    patient.take("Ann", views=["LCC"])
    reader = patient.client("reader")
    assert "incomplete" not in counts(reader)
    assert counts(reader)["grade:perfect"] == 1
    Programme(open_intake(**SETTINGS)).close()
    assert counts(reader)["incomplete"] == 1
    assert len(reader.get("studies?advice=incomplete").json()["items"]) == 1
    assert reader.get("studies?advice=accept").json()["items"] == []


def test_an_image_that_is_corrected_into_another_study_is_counted_only_there(programme, lead):
    outcome = graded(operator="Ann", acquired_at=NOON)
    first, *_ = [programme.add(outcome, view) for view in VIEWS]
    programme.close()
    assert "incomplete" not in counts(lead)
    first.StudyInstanceUID = uid.generate_uid()
    programme.submit(first)
    programme.score(outcome)
    programme.close()
    assert (counts(lead)["grade:perfect"], counts(lead)["incomplete"]) == (4, 2)


def test_a_flag_that_needs_no_verdict_is_not_counted_as_open(programme, lead):
    outcome = graded(hint="implant")
    hints = [hint.model_copy(update={"expected": True}) for hint in outcome.result.hints]
    programme.add(replace(outcome, result=outcome.result.model_copy(update={"hints": hints})))
    assert [key for key in counts(lead) if "flagged" in key] == ["flagged", "flagged:expected"]


def test_while_counting_lags_the_figures_say_so_and_nothing_is_signed(programme, lead, monkeypatch):
    for name, value in (("_STEP", 1), ("_STEPS_BEFORE_READING", 1), ("_REST_SECONDS", 0)):
        monkeypatch.setattr(counting, name, value)
    for _ in range(4):
        programme.take("Ann", views=["LCC"])
    assert lead.get("quality").json()["uncounted"] == 3
    refused = lead.post("quality/sign-offs", params=PERIOD, json={"statement": "x", "digest": ""})
    assert "still being counted" in refused.text
    counting.keep_counting(
        programme.database, programme.storage.settings.site_rules, programme.stop
    )
    assert programme.rows(uncounted) == []


def test_each_exposure_has_one_dose_and_a_sweep_is_kept_apart(programme, lead):
    stated = {"OrganDose": 0.015, "BodyPartThickness": 55}
    raw = uid.DigitalMammographyXRayImageStorageForProcessing
    programme.add(SKIPPED, SOPClassUID=raw, **stated)
    programme.add(graded(dose_mgy=1.5, thickness_mm=55), **stated)
    programme.add(graded(dose_mgy=2.5, thickness_mm=55, kind="synthetic"))
    means = lead.get("quality").json()["total"]["means"]
    assert {key: (mean["count"], mean["value"]) for key, mean in means.items()} == {
        "dose:2d:50_to_60": (1, 1.5),
        "dose:sweep:50_to_60": (1, 2.5),
    }


def test_only_a_large_count_can_differ_from_the_programme(database_url):
    def differs(count, of):
        return Rate.from_counts(count, of, programme=0.2).differs

    assert [differs(9, 9), differs(99, 99), differs(30, 100)] == [None, None, None]
    assert [differs(33, 100), differs(7, 100)] == ["above", "below"]


def test_spellings_are_merged_renamed_and_separated(programme, lead):
    for name in ("AL", "A Lee", "Ben"):
        programme.take(name, views=["LCC"])

    def merge(spelling, operator):
        lead.put("quality/spellings", json={"spelling": spelling, "operator": operator})
        return {g["name"]: g["images"] for g in lead.get("quality?by=operator").json()["groups"]}

    assert merge("AL", "A Lee") == {"A Lee": 2, "Ben": 1}
    assert merge("A Lee", "Ann Lee") == {"Ann Lee": 2, "Ben": 1}
    assert merge("Ann Lee", "AL") == {"AL": 2, "Ben": 1}
    assert merge("Ben", "A Lee") == {"AL": 3}
    assert merge("Ben", None) == {"AL": 2, "Ben": 1}
    assert merge("unknown", "Ben") == merge("Ben", "Ben") == {"AL": 2, "Ben": 1}


def test_a_rare_measure_is_found_through_short_pages(programme, lead, monkeypatch):
    monkeypatch.setattr(listing, "STRIDES", (2, 3))
    programme.take("AL", unmet("dose"), views=["LCC"])
    for name in ("Ann", "AL", "Ann"):
        programme.take(name)
    lead.put("quality/spellings", json={"spelling": "AL", "operator": "Ann"})
    filters, sizes = {"operator": "Ann", "measure": "unmet:dose"}, []
    while filters.get("cursor", True):
        page = lead.get("quality/images", params=filters).json()
        sizes.append(len(page["items"]))
        filters["cursor"] = page["next_cursor"]
    assert sizes == [0, 0, 1]


def test_a_sample_is_random_and_can_only_grow(programme, lead):
    for name in ["Ann"] * 6 + ["Ben"]:
        programme.take(name, views=["LCC"])
    programme.take("Ann", at=NOON - timedelta(days=400), views=["LCC"])
    lead.get("quality")
    with programme.database.write() as tx:
        days = Selection(NOON.date(), NOON.date(), operator="Ann")
        assert len({one for _ in range(100) for one in sample.draw(tx, days, 1, "token:a")}) == 6
        tx.run(sa.delete(sampled))

    def draw(studies):
        records = lead.post("quality/sample", params=PERIOD, json={"studies": studies}).json()
        return {one["operator"]: {item["id"] for item in one["items"]} for one in records["sample"]}

    first = draw(2)
    assert [len(first["Ann"]), len(first["Ben"])] == [2, 1]
    assert draw(2) == draw(1) == first
    assert len(more := draw(3)["Ann"]) == 3
    assert more > first["Ann"]


def test_two_reviewers_do_not_overwrite_each_other_unwarned(programme, lead):
    [image] = programme.take("Ann", unmet("pectoral_to_pnl"), views=["LMLO"])
    path, other = f"quality/images/{image}/assessment", programme.client("reviewer")
    overruling = {"checks": {"pectoral_to_pnl": True}, "replaces": 0}
    for _ in range(2):
        answer = lead.put(path, json=overruling).json()
        assert (answer["assessment"]["number"], answer["standing"]["grade"]) == (1, "perfect")
    assert other.put(path, json={"replaces": 0}).status_code == 409
    assert other.delete(path, params={"replaces": 7}).status_code == 409
    stale = {"shown": {"checks": unmet(), "grade": "perfect"}}
    assert other.put(path, json=stale).status_code == 409
    assert other.put(path, json={"checks": {"no_such": True}}).status_code == 422
    assert lead.get(f"images/{image}").json()["grade"] == "moderate"
    assert counts(lead)["grade:perfect"] == 1
    assert other.delete(path, params={"replaces": 1}).json()["standing"]["grade"] == "moderate"
    assert counts(lead)["grade:moderate"] == 1


def test_corrections_are_labels_that_evaluate_reads(programme, lead, tmp_path):
    first, second, withdrawn, _ = programme.take("Ann", unmet("dose"))
    for image, checks in ((first, {"dose": True}), (second, {}), (withdrawn, {})):
        lead.put(f"quality/images/{image}/assessment", json={"checks": checks})
    lead.delete(f"quality/images/{withdrawn}/assessment")
    (file := tmp_path / "labels.csv").write_bytes(lead.get("quality/labels.csv").content)
    assert [marks.judgements for marks in read_marks(file)] == [unmet(), unmet("dose")]
    rows = csv.DictReader(file.read_text().splitlines())
    assert [(r["sop_instance_uid"], r["overruled"]) for r in rows] == [
        (first, "dose"),
        (second, ""),
    ]


def test_a_sign_off_covers_what_the_lead_saw_and_shows_later_changes(programme, lead):
    image, *_ = programme.take("Ann")
    action = {"kind": "corrective_action", "day": "2024-03-06", "text": "Training."}
    [id] = {lead.post("quality/actions", json=action).json()["id"] for _ in range(2)}

    def records():
        return lead.get("quality/records", params=PERIOD).json()

    def sign(digest):
        body = {"statement": "Seen.", "digest": digest}
        return lead.post("quality/sign-offs", params=PERIOD, json=body).status_code

    seen = records()["digest"]
    programme.take("Ben")
    assert [sign(seen), sign(records()["digest"]), sign(records()["digest"])] == [409, 200, 200]
    programme.take("Ann", at=NOON + timedelta(days=400))
    outcomes = [lead.put(f"quality/actions/{id}/outcome", json={"outcome": o}) for o in "aab"]
    assert [answer.status_code for answer in outcomes] == [200, 200, 409]
    assert [signed["unchanged"] for signed in records()["sign_offs"]] == [True]
    lead.put(f"quality/images/{image}/assessment", json={"grade": "good"})
    assert [signed["unchanged"] for signed in records()["sign_offs"]] == [False]
    assert "have changed since" in lead.get("quality/report.html", params=PERIOD).text


def test_the_command_writes_the_same_report(programme, lead, tmp_path):
    programme.take("Ann", unmet("dose"))
    page = lead.get("quality/report.html", params=PERIOD).text

    def report(until):
        options = ["--since", PERIOD["since"], "--until", until, "--out", tmp_path / "report"]
        command = [
            sys.executable,
            "-m",
            "mammoqc_cli",
            "quality-report",
            "--data-dir",
            tmp_path / "data",
        ]
        return subprocess.run([*command, *options], capture_output=True, text=True)

    assert report(PERIOD["until"]).returncode == 0
    written = (tmp_path / "report/report.html").read_text()
    assert written.partition("<h2>")[2] == page.partition("<h2>")[2]
    assert "operator,Ann,unmet:dose,Dose,4,4," in (tmp_path / "report/rates.csv").read_text()
    assert "is not empty" in report(PERIOD["until"]).stderr


def test_a_request_that_cannot_be_answered_as_asked_is_refused(lead):
    for path in (
        "quality?since=2024-02-01&until=2024-01-01",
        "quality?by=patient",
        "studies?measure=unmet:dose",
        "quality/images?measure=%25",
        "quality/images?cursor=1-1",
        "quality/records",
        "overview?by=operator&backfill=true",
        "overview?by=category&operator=Ann",
    ):
        assert lead.get(path).status_code == 422, path
