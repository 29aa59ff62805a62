"""When a study is complete, and what it says of its views."""

import pytest
import sqlalchemy as sa
from pydicom import uid

from mammoqc_service.delivery import planning
from mammoqc_service.store import images
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies.tables import details, studies
from mammoqc_service.studies.views import STANDARD
from testkit.bench import FAILED, FAULTY, PASSED, SKIPPED, on_both_databases


def state(bench):
    bench.close()
    study = bench.summary()
    return study.complete, study.revision, study.outcome


@on_both_databases
def test_a_study_completes_once_quiet_and_scored_and_a_late_image_revises_it(open_bench, later):
    bench = open_bench(study_quiet_seconds=60)
    later(seconds=0)
    bench.add(PASSED, "LCC")
    later(seconds=50)
    second = bench.add(PASSED, "RCC")
    later(seconds=109)
    assert state(bench) == (False, 0, "pass")
    later(seconds=111)
    assert state(bench) == (True, 1, "pass")

    bench.submit(second)  # a duplicate changes nothing
    assert state(bench) == (True, 1, "pass")
    bench.submit(bench.image("LMLO"))
    later(seconds=1000)
    assert state(bench) == (False, 1, "unjudged")
    bench.score(FAULTY)
    assert state(bench) == (True, 2, "flag")


def test_a_study_waits_for_an_image_that_is_still_queued(open_bench):
    bench = open_bench()
    bench.add(PASSED)
    bench.submit(bench.image("RMLO"))
    assert state(bench) == (False, 0, "unjudged")
    bench.score(FAILED)
    assert state(bench) == (True, 1, "unjudged")


def test_a_skipped_object_prolongs_the_quiet_time_but_revises_nothing(open_bench, later):
    bench, raw = open_bench(study_quiet_seconds=60), {"PresentationIntentType": "FOR PROCESSING"}
    later(seconds=0)
    bench.add(PASSED)
    later(seconds=50)
    bench.add(SKIPPED, **raw)
    later(seconds=70)
    assert state(bench) == (False, 0, "pass")
    later(seconds=111)
    assert state(bench) == (True, 1, "pass")
    bench.add(SKIPPED, **raw)
    assert state(bench) == (True, 1, "pass")


@pytest.mark.parametrize(
    ("views", "more", "missing", "repeated"),
    [
        (STANDARD, None, [], []),
        (["LCC", "LMLO", "LXCCL", "LXCCL"], None, ["RCC", "RMLO"], []),
        (STANDARD, (PASSED, {}), [], ["LMLO"]),
        (STANDARD, (FAILED, {}), [], ["LMLO"]),
        (STANDARD, (PASSED, {"ViewPosition": "MLOID"}), [], []),
        (STANDARD, (PASSED, {"PartialView": "YES"}), [], []),
        (STANDARD[:3], (PASSED, {"PartialView": "YES"}), [], []),
        (STANDARD, (PASSED, {"ViewPosition": "MLOIMF"}), [], []),
        (STANDARD[:3], (PASSED, {"ViewPosition": "MLOIMF"}), ["LMLO"], []),
        (STANDARD, (PASSED, {"SeriesDescription": "C-View"}), [], []),
        (STANDARD, (PASSED, {"ViewPosition": None}), [], []),
        (STANDARD[:3], (PASSED, {"ViewPosition": None}), None, []),
        (STANDARD[:3], (SKIPPED, {"PaddleDescription": "SPOT"}), ["LMLO"], []),
        (
            ["RCC"],
            (SKIPPED, {"SOPClassUID": uid.BreastTomosynthesisImageStorage}),
            ["LCC", "RMLO"],
            [],
        ),
        ([], (SKIPPED, {"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}), None, []),
    ],
)
def test_missing_and_repeated_views(open_bench, views, more, missing, repeated):
    bench = open_bench()
    for view in views:
        bench.add(PASSED, view)
    if more:
        bench.add(more[0], "LMLO", **more[1])
    study = bench.summary()
    assert (study.missing_views, study.repeated_views) == (missing, repeated)


@on_both_databases
def test_images_stored_by_the_first_release_are_summed_up_and_never_sent(open_bench, archive):
    old = open_bench()
    for view in ("LCC", "LCC", "RCC"):
        old.add(FAULTY, view)
    with old.database.write() as tx:  # all that 0.1.0 did not write
        tx.run(sa.delete(details))
        tx.run(sa.delete(studies))

    bench = open_bench(old.study, pacs=archive.address)
    study = bench.summary()
    assert (study.complete, study.revision, study.outcome) == (True, 0, "flag")
    assert (study.missing_views, study.repeated_views) == (["RMLO", "LMLO"], None)
    with bench.database.write() as tx:
        images.requeue(tx, sa.true(), Priority.RESCORE, 10)
    bench.score(FAULTY)
    bench.deliver()
    assert (bench.summary().revision, archive.files) == (1, [])

    late = bench.add(FAULTY, "LMLO")
    bench.deliver()
    [key] = archive.received("KO")
    text, reference = key.ContentSequence[-2:]
    assert reference.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == late.SOPInstanceUID
    assert "Missing views: RMLO. Images of the study that are not covered here: 3" in text.TextValue


@on_both_databases
def test_a_study_that_cannot_be_closed_holds_up_no_other(open_bench, monkeypatch):
    broken, sound = open_bench(), open_bench()
    broken.add()
    sound.add()

    def plan(tx, revision, *_):
        if revision.study_instance_uid == broken.study:
            tx.run(sa.text("SELECT nonsense"))

    monkeypatch.setattr(planning, "plan", plan)
    assert state(sound) == (True, 1, "flag")
    assert state(broken) == (False, 0, "flag")
