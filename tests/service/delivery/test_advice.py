"""The advice of a stored study, and what repeats and verdicts do to its deliveries."""

import json

import pytest

from mammoqc_service.review import verdicts
from mammoqc_service.store import images
from mammoqc_service.studies import decisions
from testkit.bench import FAULTY, PASSED, on_both_databases
from testkit.destinations import Archive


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
