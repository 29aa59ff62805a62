"""A wrong clock deletes nothing and stalls nothing."""

import logging
import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery.tables import outbox_patients
from mammoqc_service.pipeline import upkeep
from mammoqc_service.review.ledger import EPOCH
from mammoqc_service.review.tables import daily_counts
from mammoqc_service.store import clock, database, jobs, schema
from testkit import wrong_clock
from testkit.bench import FAULTY, on_both_databases
from testkit.senders import image, store, to_bytes
from testkit.servers import until

DECADE = timedelta(days=3660)
KEPT = (schema.images, schema.results, schema.previews, schema.audit)


class Machine:
    """Its clock can be set, and time can pass on it without waiting."""

    def __init__(self, monkeypatch):
        self.error = self.passed = timedelta()
        shifted = wrong_clock.shifted(lambda: self.error + self.passed)
        monkeypatch.setattr(database, "read_clock", shifted)
        running = SimpleNamespace(monotonic=lambda: time.monotonic() + self.passed.total_seconds())
        monkeypatch.setattr(clock, "time", running)
        self.ticker = clock.Ticker()

    def run(self, bench, **duration):
        self.passed += timedelta(**duration)
        upkeep.keep_time(bench.storage, self.ticker)
        upkeep.expire(bench.storage)

    def stop_for(self, **duration):
        self.passed += timedelta(**duration)
        self.ticker = clock.Ticker()


@pytest.fixture
def machine(monkeypatch):
    return Machine(monkeypatch)


def counts(bench):
    return [len(bench.rows(table)) for table in KEPT], len(bench.spooled())


@on_both_databases
def test_a_clock_ten_years_ahead_deletes_nothing(open_bench, machine, archive):
    bench = open_bench(pacs=archive.address)
    bench.add()
    bench.close()
    machine.run(bench)
    before = counts(bench)
    machine.error = DECADE
    upkeep.expire(bench.storage)  # before any tick has seen it
    machine.run(bench, seconds=7)
    machine.stop_for(seconds=5)
    for _ in range(3):
        machine.run(bench, hours=2)
    assert counts(bench) == before
    assert {row.state for row in bench.rows()} == {"waiting"}
    with pytest.raises(MammoqcError, match=r"ahead.*trust-clock"):
        clock.check(bench.database)

    machine.run(bench, days=1)  # retention goes on by the time that has really passed
    assert counts(bench) == (before[0], 0)


@on_both_databases
def test_what_came_while_the_clock_was_ahead_is_scored_delivered_and_expired(
    open_bench, machine, archive
):
    bench = open_bench(pacs=archive.address, pacs_objects=["report"])
    machine.run(bench)
    machine.error = DECADE
    bench.add()
    bench.close()
    bench.add(StudyInstanceUID="2.25.1")
    bench.submit(bench.image(StudyInstanceUID="2.25.2"))
    machine.run(bench, seconds=7)
    machine.error = timedelta()
    bench.submit(bench.image(StudyInstanceUID="2.25.3"))
    machine.run(bench, seconds=5)

    bench.score(FAULTY)
    bench.deliver()
    assert len({ds.StudyInstanceUID for ds in archive.received()}) == 4
    arrivals = [row.received_at for row in bench.rows(schema.images)]
    assert arrivals == sorted(arrivals)
    days = {(arrival.date() - EPOCH).days for arrival in arrivals}
    assert {row.day for row in bench.rows(daily_counts)} == days
    assert sum(row.images for row in bench.rows(daily_counts)) == 4
    machine.run(bench, days=1.1)
    assert bench.spooled() == []


def test_the_job_of_a_worker_that_died_while_the_clock_was_ahead_is_taken_over(open_bench, machine):
    bench = open_bench()
    bench.submit(bench.image())
    machine.run(bench)
    machine.error = DECADE
    with bench.database.write() as tx:
        assert jobs.claim(tx, 1, 20, idle=True)
    machine.error = timedelta()
    machine.run(bench)
    machine.run(bench, seconds=21)
    with bench.database.write() as tx:
        assert jobs.claim(tx, 1, 20, idle=True)


@on_both_databases
@pytest.mark.parametrize("error", [timedelta(hours=1), DECADE], ids=["hour", "decade"])
def test_a_clock_that_goes_back_stalls_nothing_and_ages_nothing(
    open_bench, machine, archive, error
):
    bench = open_bench(pacs=archive.address, pacs_objects=["report"], study_quiet_seconds=60)
    bench.submit(bench.image())
    machine.run(bench)
    machine.error = -error
    bench.submit(bench.image("RCC"))
    bench.score(FAULTY)
    machine.run(bench, seconds=125)
    bench.deliver()
    assert len(archive.received()) == 1
    assert bench.summary().counts == {"scored": 2}
    with pytest.raises(MammoqcError, match="behind"):
        clock.check(bench.database)

    before, machine.error = counts(bench), timedelta()
    machine.run(bench, seconds=5)
    machine.run(bench, hours=2)
    assert counts(bench) == before
    clock.check(bench.database)


@pytest.mark.parametrize(
    "errors",
    [[0, 50, 50], [0, 3e8, 3e8], [0, 3e8, 0], [3e8, 0, 0], [-3600, 0, 0], [0, "restart", 0]],
    ids=str,
)
def test_no_jump_of_the_clock_ends_the_quiet_time_between_two_corrections(
    open_bench, machine, errors
):
    """The clock is wrong by so many seconds at the first correction, and 20 and 40 seconds on."""
    bench = open_bench(pacs="PACS@127.0.0.1:1", pacs_objects=["report"], study_quiet_seconds=60)
    sent, watch = [bench.add(view=view) for view in ("LCC", "RCC")], clock.Watch()

    def wait(seconds):
        for _ in range(seconds // 5):
            bench.close(watch)
            machine.run(bench, seconds=5)

    def correct(ds):
        ds.PatientName = "Right^Rita"
        bench.submit(ds)
        bench.score(FAULTY)

    wait(70)
    assert len(bench.rows()) == 1
    machine.error = timedelta(seconds=errors[0])
    wait(5)
    correct(sent[0])
    for error in errors[1:]:
        if error == "restart":
            machine.stop_for(hours=5)
            watch = clock.Watch()
        else:
            machine.error = timedelta(seconds=error)
        wait(20)
    assert bench.rows() == []
    correct(sent[1])
    wait(130)
    assert [row.patient["PatientName"] for row in bench.rows(outbox_patients)] == ["Right^Rita"]


def test_a_clock_that_stays_an_hour_back_is_followed_after_two(open_bench, machine):
    bench = open_bench()
    machine.run(bench)
    machine.error = -timedelta(hours=1)
    for _ in range(121):
        machine.run(bench, minutes=1)
    with bench.database.read() as tx:
        assert tx.now == tx.clock


def test_a_stop_of_a_week_counts_after_an_hour_and_is_logged(open_bench, machine, caplog):
    bench = open_bench()
    bench.add()
    machine.run(bench)
    machine.stop_for(days=7)
    machine.run(bench)
    machine.run(bench, minutes=59)
    assert len(bench.spooled()) == 1
    clock.check(bench.database)
    with caplog.at_level(logging.INFO, "mammoqc_service"):
        machine.run(bench, minutes=2)
    assert bench.spooled() == []
    assert [r.fields for r in caplog.records if r.msg == "expired"] == [{"scored_files": 1}]


def test_several_processes_do_not_speed_up_the_trusted_time(open_bench, machine):
    bench, others = open_bench(), [clock.Ticker(), clock.Ticker()]
    machine.run(bench)
    machine.error = DECADE
    for _ in range(10):
        for ticker in others:
            machine.passed += timedelta(minutes=20)
            upkeep.keep_time(bench.storage, ticker)
        machine.run(bench, minutes=20)
    with bench.database.read() as tx:
        assert abs(clock.offset(tx) - DECADE) < timedelta(hours=1)


def test_a_database_without_a_trusted_time_is_safe_on_its_first_start(open_bench, machine):
    bench = open_bench()
    bench.add()
    with bench.database.write() as tx:
        tx.run(sa.delete(schema.properties).filter_by(name=database.TRUSTED_TIME))
    before, machine.error = counts(bench), DECADE
    machine.run(open_bench())
    assert counts(bench) == before


def test_the_running_service_outlasts_both_jumps_and_obeys_trust_clock(site, tmp_path):
    site.environment = {"CLOCK_OFFSET_FILE": str(offset := tmp_path / "offset")}
    service = site.serve(module=wrong_clock.WRONG_CLOCK)
    first = service.post(to_bytes(image())).json()

    wrong_clock.set_offset(offset, DECADE.total_seconds())
    assert store(service.dicom_port, image()) == 0
    until(lambda: service.events("clock_differs"))
    assert service.http.get("/readyz").json()["status"] == "degraded"
    wrong_clock.set_offset(offset, -3600)
    assert service.post(to_bytes(image())).json()["status"] == "scored"
    until(lambda: service.events("future_times_mended"))
    until(lambda: len(service.results(status="scored")) == 3)
    assert service.result(first["id"]) == first
    assert "behind" in service.http.get("/readyz").json()["checks"]["clock"]

    assert service.run("trust-clock").returncode == 0
    assert service.http.get("/readyz").json()["status"] == "ready"
