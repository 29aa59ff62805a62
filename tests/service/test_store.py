"""The queue, intake and retention on both databases, with the test in the place of a worker."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from pydicom import uid

from mammoqc.errors import MammoqcError
from mammoqc.result import Hint, Result
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasing, recording, upkeep
from mammoqc_service.pipeline.intake import Incoming, Origin
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.rest import metrics
from mammoqc_service.store import images, jobs, schema
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.results import Pictures
from mammoqc_service.store.storage import Storage
from testkit.senders import image, to_bytes
from testkit.wrong_clock import stop_clock

HINT = Hint(category="implant", confidence=1, evidence="")
SCORED = ScoredImage(
    Result(status="scored", score=3, flagged=True, hints=[HINT], model="m"),
    pictures=Pictures(1, 1, b"preview", b"heat"),
)
FAILED = ScoredImage(Result(status="failed", reason_code="truncated", model="m"))


def submit(intake, ds=None, priority=Priority.LIVE, sender="ae:PACS"):
    with closing(Incoming(intake.storage)) as incoming:
        incoming.write(to_bytes(ds or image()))
        return intake.accept(incoming, Origin("dicom", Actor(sender), priority))


def claim(intake, limit=100, seconds=600, idle=True):
    with intake.storage.database.write() as tx:
        return jobs.claim(tx, limit, seconds, idle=idle)


def finish(intake, job, outcome=SCORED):
    with intake.storage.database.write() as tx:
        tally = Tally()
        saved = recording.finish(tx, job, outcome, tally, intake.storage.settings.max_devices)
        tally.save(tx)
        return saved


def get(intake, seq):
    with intake.storage.database.read() as tx:
        return images.get(tx, seq)


def spooled(intake):
    return {key for key, _ in intake.storage.spool.listing(intake.storage.key_prefix)}


def test_the_migrations_give_the_schema(open_intake):
    with open_intake().storage.database.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), schema.metadata) == []


def test_a_newer_database_is_refused(open_intake):
    with open_intake().storage.database.write() as tx:
        tx.run(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(MammoqcError, match=r"9999.*newer mammoqc"):
        open_intake()


def test_another_spool_is_refused_until_it_is_adopted(open_intake, tmp_path):
    settings = open_intake().storage.settings.model_copy(update={"spool": str(tmp_path / "other")})
    with pytest.raises(MammoqcError, match="same MAMMOQC_SPOOL"):
        open_intake(spool=settings.spool)
    Storage(settings, adopt_spool=True).database.close()
    open_intake(spool=settings.spool).storage.check_spool()


def test_the_file_and_its_folder_are_synced_before_the_row_is_written(open_intake, monkeypatch):
    intake, synced, fsync = open_intake(), [], os.fsync

    def spy(descriptor):
        synced.append((os.fstat(descriptor).st_ino, get(intake, 1)))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    assert submit(intake) == 1
    with intake.storage.spool.fetch(*spooled(intake)) as path:
        assert synced == [(path.stat().st_ino, None), (path.parent.stat().st_ino, None)]


def test_simultaneous_copies_make_one_image_and_one_file(open_intake):
    intakes, ds = [open_intake(), open_intake()], image()
    to_bytes(ds)
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda intake: submit(intake, ds), intakes * 8))) == 1
    upkeep.expire(intakes[0].storage)
    assert spooled(intakes[0]) == {job.spool_key for job in claim(intakes[0])}


def test_nothing_is_acknowledged_into_a_spool_that_is_not_mounted(open_intake):
    intake = open_intake()
    folder = intake.storage.spool.incoming.parent
    folder.rename(folder.with_name("unmounted"))
    intake.storage.spool.incoming.mkdir(parents=True)  # as a role does that starts meanwhile
    with pytest.raises(Unavailable, match="not mounted"):
        submit(intake)
    assert spooled(intake) == set()


@pytest.mark.parametrize("fault", ["header", "syntax", "file lost"])
def test_a_sound_copy_takes_the_place_of_a_waiting_one_that_would_fail(open_intake, fault):
    intake, sound = open_intake(), image()
    first = deepcopy(sound)
    if fault == "header":
        first.BitsStored = 99
    elif fault == "syntax":
        first.file_meta.TransferSyntaxUID = uid.UID("1.2.3")
        first.file_meta.TransferSyntaxUID.set_private_encoding(False, True)
    seq = submit(intake, first)
    [stale] = claim(intake)
    if fault == "file lost":
        intake.storage.spool.delete(stale.spool_key)

    assert submit(intake, sound) == submit(intake, first) == seq
    assert not finish(intake, stale, FAILED)
    [job] = claim(intake)
    upkeep.expire(intake.storage)
    assert (job.attempts, spooled(intake)) == (1, {job.spool_key})
    with intake.storage.spool.fetch(job.spool_key) as path:
        assert path.read_bytes() == to_bytes(sound)


def test_no_job_goes_to_two_workers(open_intake):
    intakes = [open_intake(), open_intake()]
    sent = [submit(intakes[0]) for _ in range(24)]
    with ThreadPoolExecutor(8) as threads:
        batches = list(threads.map(lambda intake: claim(intake, 2), intakes * 8))
    assert sorted(job.image for batch in batches for job in batch) == sent


def test_only_the_holder_of_the_lease_writes_the_result(open_intake):
    intake = open_intake()
    seq = submit(intake)
    [late], [holder] = claim(intake, seconds=0), claim(intake)
    assert claim(intake) == []
    assert [finish(intake, job) for job in (late, holder, holder)] == [False, True, False]
    assert get(intake, seq).revision == 1


def test_what_a_dead_worker_held_is_tried_alone(open_intake):
    intake = open_intake()
    first, second = submit(intake), submit(intake)
    claim(intake, seconds=0)
    fresh = submit(intake)
    assert claim(intake, idle=False) == []
    assert [[job.image for job in claim(intake)] for _ in range(3)] == [[first], [second], [fresh]]


def test_attempts_are_counted_before_they_are_made_and_an_outage_costs_none(open_intake):
    intake = open_intake()
    submit(intake)
    claimed = [job for _ in range(4) for job in claim(intake, seconds=0)]
    assert [job.attempts for job in claimed] == [1, 1, 2, 3]  # the first was not alone
    with intake.storage.database.write() as tx:
        jobs.release(tx, claimed[-1], 0, tried=False)
    assert [job.attempts for job in claim(intake)] == [3]


def test_callers_who_wait_go_ahead_of_a_backfill(open_intake):
    intake, again = open_intake(), image()
    bulk, promoted = submit(intake, priority=Priority.BULK), submit(intake, again, Priority.BULK)
    live, awaited = submit(intake), submit(intake, priority=Priority.AWAITED)
    submit(intake, again, Priority.AWAITED)
    assert [job.image for job in claim(intake)] == [promoted, awaited, live, bulk]


def test_a_full_backlog_refuses_new_images_but_a_backfill_shuts_out_no_others(open_intake):
    intake, known = open_intake(max_backlog=1), image()
    seq = submit(intake, known, Priority.BULK)
    with pytest.raises(Unavailable, match="too many"):
        submit(intake, priority=Priority.BULK)
    submit(intake)
    with pytest.raises(Unavailable, match="too many"):
        submit(intake, priority=Priority.AWAITED)
    assert submit(intake, known) == seq
    assert len(spooled(intake)) == 2


def test_each_thing_is_kept_for_its_own_time(open_intake, monkeypatch):
    intake = open_intake(keep_results_days=100, keep_audit_days=200)
    scored, failed, waiting = (submit(intake) for _ in range(3))
    for job, outcome in zip(claim(intake, 2), (SCORED, FAILED), strict=True):
        finish(intake, job, outcome)
    with intake.storage.database.read() as tx:
        start = tx.now

    def after(days):
        stop_clock(monkeypatch, start + timedelta(days=days))
        upkeep.expire(intake.storage)
        rows = [found for seq in (scored, failed, waiting) if (found := get(intake, seq))]
        assert len(spooled(intake)) == sum(row.kept for row in rows)
        with intake.storage.database.read() as tx:
            entries = len(tx.run(sa.select(schema.audit)).all())
            preview = images.picture(tx, scored, "preview")
        return [row.status for row in rows if row.kept], bool(preview), len(rows), entries

    assert after(0.9) == (["scored", "failed", "queued"], True, 3, 3)
    assert after(1.1) == (["failed", "queued"], True, 3, 3)
    assert after(7.1) == (["queued"], True, 3, 3)
    assert after(91) == (["queued"], False, 3, 3)
    assert after(101) == (["queued"], False, 1, 3)
    assert after(201) == (["queued"], False, 1, 0)


def test_results_expire_while_files_cannot_be_deleted(open_intake):
    intake = open_intake(keep_results_days=0)
    storage, seq = intake.storage, submit(intake)
    [job] = claim(intake)
    finish(intake, job)
    with storage.database.write() as tx:
        erasing.give_up_files(tx, [seq])
    next(storage.spool.incoming.parent.glob("*.marker")).unlink()
    with pytest.raises(Unavailable):
        upkeep.expire(storage)
    assert get(intake, seq) is None


def test_an_image_waiting_to_be_rescored_keeps_its_file_and_shows_its_result(open_intake):
    intake = open_intake(keep_scored_days=0, keep_results_days=0)
    seq = submit(intake)
    finish(intake, *claim(intake))
    with intake.storage.database.write() as tx:
        images.requeue(tx, sa.true(), Priority.RESCORE)
    upkeep.expire(intake.storage)
    found = get(intake, seq)
    assert (found.status, found.pending, found.kept) == ("scored", True, True)


def test_on_a_filling_disk_only_scored_files_go_early(open_intake):
    intake = open_intake()
    sent = [submit(intake) for _ in range(3)]
    for job, outcome in zip(claim(intake, 2), (SCORED, FAILED), strict=True):
        finish(intake, job, outcome)
    upkeep.make_room(intake.storage)
    assert len(spooled(intake)) == 3
    upkeep.make_room(open_intake(min_free_mb=1 << 40).storage)
    assert [get(intake, seq).kept for seq in sent] == [False, True, True]


def test_an_image_erased_while_it_is_scored_stays_erased(open_intake):
    intake = open_intake()
    seq = submit(intake)
    [job] = claim(intake)
    with intake.storage.database.write() as tx:
        erasing.erase(tx, [seq])
    assert not finish(intake, job)
    upkeep.expire(intake.storage)
    assert (get(intake, seq), spooled(intake)) == (None, set())


def test_sites_are_mapped_by_device_then_institution_then_sender(open_intake):
    sites = {"device:Test Phantom van": "Van", "institution:ST MARY": "Mary", "ae:NORTH": "North"}
    intake = open_intake(sites=sites)

    def site(sender, **attributes):
        return get(intake, submit(intake, image(**attributes), sender=sender)).site

    assert site("ae:NORTH", InstitutionName="ST MARY", DeviceSerialNumber="van") == "Van"
    assert site("ae:NORTH", InstitutionName="ST MARY") == "Mary"
    assert site("ae:NORTH") == "North"
    assert site("ae:PACS") == "Test site"
    assert site("ae:PACS", InstitutionName=None) is None


def test_senders_cannot_grow_the_label_sets(open_intake):
    intake = open_intake(max_devices=2)
    for number in range(6):
        submit(intake, image(DeviceSerialNumber=f'"{number}', ViewPosition="FB"))
        finish(intake, *claim(intake))
    lines = metrics.render(open_intake().storage).decode().splitlines()
    counts = [line for line in lines if line.startswith("mammoqc_flags_total")]
    counts = [line for line in counts if not line.endswith(" 0.0")]
    assert [float(line.split()[-1]) for line in counts] == [1, 1, 4]
    assert 'device="other",site="other",view="other"' in counts[-1]
    assert 'mammoqc_score_bucket{device="other",le="2.5",site="other"} 0.0' in lines
    assert 'mammoqc_score_bucket{device="other",le="3.0",site="other"} 4.0' in lines


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_dump_of_postgresql_can_be_restored(open_intake, database_url, postgresql):
    intake, empty = open_intake(), postgresql.new_database()
    scored, waiting = submit(intake), submit(intake)
    finish(intake, *claim(intake, 1))
    postgresql.run("pg_dump", "--format=custom", "--file=backup.dump", database_url)
    postgresql.run("pg_restore", f"--dbname={empty}", "backup.dump")
    restored = open_intake(database_url=empty)
    assert get(restored, scored) == get(intake, scored)
    new = submit(restored)
    assert [job.image for job in claim(restored)] == [waiting, new]
