"""On PostgreSQL, different studies are written at the same time, and nothing races."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import sqlalchemy as sa

from mammoqc_service.pipeline import recording, upkeep
from mammoqc_service.review.tables import daily_counts
from mammoqc_service.store import counters, jobs, locks, schema, sums
from mammoqc_service.store.counters import Tally
from testkit.bench import FAULTY, PASSED, Bench
from testkit.destinations import SECRET, WebServer
from testkit.senders import to_bytes
from testkit.servers import PATIENCE, until

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def work(bench, outcome=FAULTY):
    """With the transactions of a worker. Returns how many images it took."""
    with bench.database.write_concurrently() as tx:
        claimed = jobs.claim(tx, 3, 600, idle=True)
    with bench.database.write_concurrently(locks.WORKERS) as tx:
        jobs.renew(tx, claimed, 600)
    with locks.writing_images(bench.database, [job.keys for job in claimed]) as tx:
        tally = Tally()
        for job in claimed:
            recording.finish(tx, job, outcome, tally, 2)
        tally.save(tx)
    return len(claimed)


def waits_for_a_lock(bench):
    with bench.database.read() as tx:
        return tx.scalar(sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted"))


@on_postgresql
def test_a_study_that_is_being_written_delays_only_itself(open_intake):
    intake = open_intake(study_quiet_seconds=0)
    busy, other = Bench(intake), Bench(intake)
    with ThreadPoolExecutor(1) as thread:
        with busy.database.write_concurrently(locks.study(busy.study)):
            other.submit(other.image())
            assert work(other) == 1
            other.close()
            assert other.summary().revision == 1
            waiting = thread.submit(busy.submit, busy.image())
            until(lambda: waits_for_a_lock(busy))
        assert waiting.result(PATIENCE)


@on_postgresql
def test_a_uid_that_another_study_has_waits_for_every_writer(open_intake):
    bench = Bench(open_intake())
    ds = bench.add()
    ds.StudyInstanceUID = "2.25.1"
    with ThreadPoolExecutor(1) as thread, bench.database.write_concurrently():
        thread.submit(bench.submit, ds)
        until(lambda: waits_for_a_lock(bench))


def test_sums_are_undone_with_their_savepoint_and_an_emptied_row_goes(open_intake):
    bench = Bench(open_intake())

    def add_and_fail(tx):
        with tx.savepoint():
            sums.add(tx, schema.counters, ("kept", "[]"), value=100)
            raise KeyError

    with bench.database.write_concurrently() as tx:
        for name in ("kept", "emptied", "kept"):
            sums.add(tx, schema.counters, (name, "[]"), value=1)
        with pytest.raises(KeyError):
            add_and_fail(tx)
    with bench.database.write() as tx:
        sums.add(tx, schema.counters, ("emptied", "[]"), value=-1)
    assert [(row.name, row.value) for row in bench.rows(schema.counters)] == [("kept", 2)]


@on_postgresql
def test_senders_workers_closing_and_delivery_all_at_once(open_intake):
    """Each image comes twice, and once more corrected. A deadlock would raise."""
    with WebServer() as hook, ThreadPoolExecutor(10) as threads:
        settings = {"study_quiet_seconds": 0, "webhooks": hook.url, "webhook_secret": SECRET}
        benches = [Bench(open_intake(max_devices=2, **settings)) for _ in range(2)]
        first, files, sent = benches[0], [], threading.Event()
        for number in range(40):
            device = {"DeviceSerialNumber": str(number % 5), "Rows": 64, "Columns": 64}
            ds = first.image(StudyInstanceUID=f"2.25.{number // 4 + 1}", **device)
            ds.PixelData = ds.PixelData[: 64 * 64]
            corrected = deepcopy(ds)
            corrected.InstitutionName = "North"
            files += [to_bytes(ds), to_bytes(ds), to_bytes(corrected)]
        random.Random(0).shuffle(files)

        def repeat(step):
            while not sent.wait(0.02):
                step()

        def note_visible():
            visible.append([row.seq for row in first.rows(schema.images)])

        visible = []
        steps = [lambda: work(first), lambda: work(benches[1], PASSED), note_visible]
        steps += [bench.deliver for bench in benches] + [lambda: upkeep.expire(first.storage)]
        running = [threads.submit(repeat, step) for step in steps]
        try:
            list(threads.map(lambda n: benches[n % 2].submit(files[n]), range(len(files))))
        finally:
            sent.set()
        for future in running:
            future.result()
        until(lambda: not work(first))
        until(lambda: first.deliver() or not first.rows(state="waiting"))

    rows = first.rows(schema.images)
    assert Counter(row.status for row in rows) == {"scored": 40}
    assert all(seqs == [row.seq for row in rows[: len(seqs)]] for seqs in visible)
    assert [row.received_at for row in rows] == sorted(row.received_at for row in rows)
    by_cell = {(row.site, row.device, row.pool): row.images for row in first.rows(daily_counts)}
    pools = {True: "flagged", False: "passed"}
    assert by_cell == Counter((row.site, row.device, pools[row.flagged]) for row in rows)
    assert len(first.rows(schema.devices)) == 2
    assert len(hook.requests) == len(first.rows(state="delivered"))
    with first.database.read() as tx:
        totals = [counters.totals(tx, name).values() for name in ("received", "images")]
    assert [sum(count.value for count in each) for each in totals] == [120, 40]
