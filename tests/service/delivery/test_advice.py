"""The advice of a stored study, and what repeats and verdicts do to its deliveries."""

import json

import pytest

from mammoqc_service.review import verdicts
from mammoqc_service.store import counters, images
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies import decisions
from mammoqc_service.studies.tables import patients
from testkit.bench import FAULTY, PASSED, on_both_databases
from testkit.destinations import Archive, check_conformance


def advice(bench):
    study = bench.summary()
    return study.advice.action, [about.view for about in study.advice.views], study.outcome


def row(tx, ds):
    [seq] = images.named(tx, ds.SOPInstanceUID)
    return images.row(tx, seq)


def judge(bench, ds, label):
    with bench.database.write() as tx:
        verdicts.give(tx, row(tx, ds).seq, "token:lead", verdicts.Opinion(label=label))


def events(hook):
    studies = (json.loads(request.body)["data"] for request in hook.requests)
    return [(study["revision"], study["advice"]["action"]) for study in studies]


@on_both_databases
def test_the_advice_is_current_after_each_image(open_bench):
    bench = open_bench(study_quiet_seconds=600)
    bench.add(PASSED, "LCC")
    assert advice(bench) == ("incomplete", ["LMLO"], "pass")
    bench.add(FAULTY, "LMLO")
    assert advice(bench) == ("repeat", ["LMLO"], "flag")
    bench.submit(bench.image("LMLO", ViewPosition="MLOIMF"))  # which can mend nothing
    assert advice(bench) == ("repeat", ["LMLO"], "flag")
    bench.score(PASSED)
    bench.submit(bench.image("LMLO"))
    assert advice(bench) == ("incomplete", ["LMLO"], "flag")
    bench.score(PASSED)
    assert advice(bench) == ("accept", [], "pass")
    study = bench.summary()
    [repeat], first = study.repeats, study.images[1]
    assert (repeat.image, repeat.reason, first.outcome) == (first.id, "positioning", "flag")
    assert not study.complete


@on_both_databases
def test_only_a_decision_that_changes_the_advice_revises_the_study(open_bench, hook):
    bench = open_bench(webhooks=hook.url, webhook_events="study")
    good, cut = bench.add(PASSED, "LCC"), bench.add(FAULTY, "LMLO")
    bench.deliver()
    for ds, label in (good, "inlier"), (cut, "outlier"), (cut, "inlier"), (cut, "uncertain"):
        judge(bench, ds, label)
        bench.deliver()
    for decide in (decisions.set_repeat_reason, decisions.set_no_repeat_reason):
        with bench.database.write() as tx:
            decide(tx, row(tx, cut), "other")
        bench.deliver()
    assert events(hook) == [(1, "repeat"), (2, "accept"), (3, "repeat"), (4, "look")]


@pytest.mark.parametrize("planned", [False, True])
def test_a_mended_fault_raises_no_quality_issue(open_bench, planned):
    archive = Archive()
    bench = open_bench(pacs=archive.address, pacs_objects="key_object,capture")
    bench.add(FAULTY)
    if planned:
        bench.deliver()  # while the archive is down
        assert len(bench.rows()) == 2
    bench.add(PASSED)
    bench.end_backoff()
    with archive:
        bench.deliver()
    assert (archive.files, bench.rows()) == ([], [])


def summaries(archive):
    """What each report says of the study: its outcome, and its words."""
    found = [ds.ContentSequence[-1].ContentSequence for ds in archive.received("SR")]
    return [(items[0].ConceptCodeSequence[0].CodeValue, items[-1].TextValue) for items in found]


def test_a_repeat_after_delivery_gets_a_last_report(open_bench, archive):
    bench = open_bench(pacs=archive.address)
    bench.add(FAULTY)
    bench.deliver()
    bench.add(PASSED)
    bench.deliver()
    assert [ds.Modality for ds in archive.received()] == ["SR", "KO", "OT", "SR"]
    outcome, words = summaries(archive)[-1]
    assert (outcome, "Mended by a repeat" in words) == ("PASS", True)


@on_both_databases
def test_a_dismissal_is_reported_even_after_the_file_has_gone(open_bench, archive, tmp_path):
    bench = open_bench(pacs=archive.address)
    bench.add(PASSED, "LCC")
    cut = bench.add(FAULTY, PatientName="Late^Lena")
    bench.deliver()
    bench.expire(keep_scored_days=0)
    assert (bench.spooled(), len(bench.rows(patients))) == ([], 1)
    judge(bench, cut, "inlier")
    bench.deliver()
    assert [ds.Modality for ds in archive.received()] == ["SR", "KO", "OT", "SR"]
    assert archive.received()[-1].PatientName == "Late^Lena"
    outcome, words = summaries(archive)[-1]
    assert (outcome, "Dismissed by a reviewer" in words) == ("PASS", True)
    assert "(DISMISSED,99MAMMOQC" in check_conformance(archive.files[-1], tmp_path)
    bench.expire(keep_reported_days=0)
    assert bench.rows(patients) == []


def test_an_image_s_event_has_its_study_s_advice_without_the_quiet_time(open_bench, hook):
    bench = open_bench(webhooks=hook.url, study_quiet_seconds=600)
    for shot in (PASSED, "LCC"), (FAULTY, "LMLO"), (PASSED, "LMLO"):
        bench.add(*shot)
        bench.deliver()
    sent = [json.loads(request.body)["advice"]["action"] for request in hook.requests]
    assert sent == ["incomplete", "repeat", "accept"]


@on_both_databases
def test_the_metrics_count_each_live_repeat_and_study_once(open_bench):
    bench = open_bench()
    for shot in (FAULTY, "LMLO"), (PASSED, "LMLO"), (PASSED, "LCC"), (PASSED, "LCC"):
        bench.add(*shot)
        bench.close()
    for verdict in FAULTY, PASSED:
        bench.add(verdict, priority=Priority.BULK, StudyInstanceUID="1.2.3")
    bench.close()
    with bench.database.read() as tx:
        counted = {
            (name, labels[-1]): count.value
            for name in ("repeats", "advice", "grades")
            for labels, count in counters.totals(tx, name).items()
        }
    assert counted == {
        ("repeats", "positioning"): 1,
        ("repeats", "unstated"): 1,
        ("advice", "repeat"): 1,
        ("grades", "none"): 4,
    }
