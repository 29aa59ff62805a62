"""Nothing is lost, sent twice, sent unasked or kept too long."""

import threading
import time
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families
from pydicom import uid

from mammoqc_service.delivery import destinations, sender, tables
from mammoqc_service.delivery.running import keep_delivering
from mammoqc_service.delivery.sender import Sender, backoff
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasing, upkeep
from mammoqc_service.rest import metrics
from mammoqc_service.runtime import repeating
from mammoqc_service.store import clock, images, schema
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies.details import accession_number
from mammoqc_service.studies.tables import details, patients, studies
from testkit.bench import FAILED, FAULTY, PASSED, on_both_databases
from testkit.destinations import Archive, WebServer
from testkit.servers import until


def metric(bench, name, **labels):
    families = text_string_to_metric_families(metrics.render(bench.storage).decode())
    samples = [s for family in families for s in family.samples if s.name == f"mammoqc_{name}"]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def states(bench):
    return [(row.kind, row.state) for row in bench.rows()]


def on_disk(bench, text):
    assert bench.database.scrub(5)
    files = (path for path in bench.storage.settings.data_dir.rglob("*") if path.is_file())
    return any(text.encode() in path.read_bytes() for path in files)


@on_both_databases
def test_an_archive_that_is_down_gets_everything_later_and_in_order(open_bench, later):
    archive = Archive()
    bench = open_bench(pacs=archive.address, keep_scored_days=0, keep_previews_days=0)
    later(seconds=0)
    for view in ("LCC", "RCC"):
        bench.add(FAULTY, view)
        bench.expire()
        bench.deliver()
    bench.expire()
    assert (bench.spooled(), bench.rows(schema.previews)) == ([], [])
    assert [row.attempts for row in bench.rows()] == [1, 0, 0, 0, 0, 0]  # it is left in peace
    later(seconds=100)
    gauges = "outbox", "outbox_age_seconds", "destination_up"
    assert [metric(bench, name, destination="pacs") for name in gauges] == [6, 100, 0]

    with archive:
        bench.deliver()
    sent = [ds.SOPInstanceUID for ds in archive.received()]
    assert sorted(sent) == sorted(row.uid for row in bench.rows(state="delivered"))
    assert [ds.SeriesNumber for ds in archive.received("SR")] == [9001, 9011]
    assert [metric(bench, name, destination="pacs") for name in gauges] == [0, 0, 1]
    assert metric(bench, "deliveries_total", outcome="delivered") == len(sent) == 6
    assert metric(bench, "deliveries_total", outcome="unreachable") == 1
    assert metric(bench, "studies_total", outcome="flag", kind="revised") == 1
    disclosed = bench.rows(schema.audit, actor="destination:pacs", action="deliver")
    assert {entry.image_id for entry in disclosed} == {i.id for i in bench.summary().images}


@pytest.mark.parametrize("name", ["pacs", "stow"])
def test_an_archive_that_is_down_shows_although_nothing_waits(open_bench, monkeypatch, name):
    monkeypatch.setattr(sender, "CHECK_SECONDS", 0)
    archive = Archive() if name == "pacs" else WebServer()  # neither answers yet
    address = {"pacs": archive.address} if name == "pacs" else {"stow_url": archive.url}
    bench = open_bench(**address, delivery_timeout_seconds=2)
    delivery = threading.Thread(target=keep_delivering, args=[bench.storage, bench.stop])
    delivery.start()
    try:
        until(lambda: metric(bench, "destination_up") == 0)
        assert bench.rows(tables.destinations)[0].error
        with archive:
            until(lambda: metric(bench, "destination_up", destination=name) == 1)
        until(lambda: metric(bench, "destination_up") == 0)
    finally:
        bench.stop.set()
        delivery.join()
    assert (archive.files if name == "pacs" else archive.requests) == []


def test_a_check_does_not_hide_that_deliveries_fail(open_bench, hook):
    hook.answer = lambda _: 500
    bench = open_bench(stow_url=hook.url)
    bench.add()
    bench.deliver()
    bench.end_backoff()
    bench.senders[0].check_if_due()
    assert metric(bench, "destination_up") == 0
    assert bench.rows(tables.destinations)[0].error == "it answered 500"


def test_a_retry_sends_the_same_bytes(open_bench, archive, later):
    bench = open_bench(pacs=archive.address)
    later(seconds=0)  # or on a slow machine the backoff ends during the first round
    archive.answer = lambda ds: 0xC000 if len(archive.files) <= 3 else 0xB000
    bench.add()
    bench.deliver()
    assert {row.error for row in bench.rows()} == {"it answered with the status C000"}
    time.sleep(1)  # so that a time of day in them would differ
    bench.end_backoff()
    bench.deliver()
    assert archive.files[:3] == archive.files[3:]
    assert {row.state for row in bench.rows()} == {"delivered"}


def test_a_class_that_the_archive_refuses_holds_up_nothing_else(open_bench):
    with Archive(without=[uid.KeyObjectSelectionDocumentStorage]) as archive:
        bench = open_bench(pacs=archive.address)
        bench.add()
        bench.deliver()
    assert states(bench) == [
        ("report", "delivered"),
        ("key_object", "waiting"),
        ("capture", "delivered"),
    ]
    assert "does not accept Key Object" in bench.rows()[1].error
    assert metric(bench, "destination_up") == 1


def test_a_wrong_title_is_named_as_the_cause(open_bench, archive):
    bench = open_bench(pacs=archive.address.replace("ARCHIVE", "OTHER"))
    bench.add()
    bench.deliver()
    assert "AE titles" in bench.rows()[0].error


def test_the_waits_double_up_to_the_longest(open_bench, hook, later):
    hook.answer = lambda _: 503
    bench = open_bench(webhooks=hook.url, delivery_max_wait_seconds=8)
    later(seconds=0)
    bench.add()
    tried = []
    for second in range(24):
        later(seconds=second)
        before = len(hook.requests)
        bench.deliver()
        tried += [second] * (len(hook.requests) - before)
    assert tried[:4] == [0, 1, 3, 7]
    assert len(tried) == 6
    assert 240 <= backoff(10**6, 300) <= 300


def test_an_event_that_breaks_its_receiver_does_not_slow_the_others(open_bench, hook, later):
    hook.answer = lambda request: 500 if request.event["data"]["flagged"] else 200
    bench = open_bench(webhooks=hook.url, webhook_events="image")
    later(seconds=0)
    bench.add(FAULTY)
    for minute in range(8):
        later(minutes=minute)
        bench.add(PASSED, "LCC")
        bench.deliver()
        later(minutes=minute, seconds=1)
        bench.deliver()
        assert len(bench.rows(state="waiting")) == 1


@on_both_databases
def test_several_processes_send_each_item_once(open_bench, archive, hook):
    benches = [open_bench(pacs=archive.address, webhooks=hook.url) for _ in range(3)]
    stop = threading.Event()
    threads = [
        threading.Thread(target=keep_delivering, args=[each.storage, stop]) for each in benches
    ]
    for thread in threads:
        thread.start()
    for each in benches:
        threads.append(repeating.start(each.close, stop, "closing_failed"))
    try:
        for _ in range(6):
            benches[0].add(StudyInstanceUID=uid.generate_uid())
        until(lambda: len(benches[0].rows(state="delivered")) == 6 * 5)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    sent = [ds.SOPInstanceUID for ds in archive.received()]
    sent += [request.headers["webhook-id"] for request in hook.requests]
    assert sorted(sent) == sorted(row.uid for row in benches[0].rows())


@on_both_databases
def test_another_process_takes_over_only_when_the_lease_has_ended(open_bench, hook, later):
    bench = open_bench(webhooks=hook.url, webhook_events="image")
    rival = Sender("webhook", bench.storage, bench.stop)
    later(seconds=0)
    hook.answer = lambda _: rival.deliver_due() or 200  # while the first is in mid-air
    bench.add()
    bench.deliver()
    assert len(hook.requests) == 1

    bench.add()
    with bench.database.write() as tx:
        assert destinations.take_lease(tx, "webhook", "of a process that then dies", 50)
    bench.end_backoff()
    bench.deliver()
    assert len(hook.requests) == 1
    later(seconds=51)
    bench.deliver()
    assert len(hook.requests) == 2


def test_a_delivery_is_not_repeated_when_the_database_fails_just_after(open_bench, hook):
    bench = open_bench(webhooks=hook.url, webhook_events="image")
    bench.add()

    def fail_once(*_):
        del bench.database.write_concurrently
        raise Unavailable("database", "away")

    hook.answer = lambda _: setattr(bench.database, "write_concurrently", fail_once) or 200
    bench.deliver()
    assert (states(bench), len(hook.requests)) == ([("image", "delivered")], 1)


@pytest.mark.parametrize("case", ["before", "backfill", "old"])
def test_a_destination_hears_nothing_of_what_it_did_not_ask_for(open_bench, archive, hook, case):
    on = {"pacs": archive.address, "webhooks": hook.url}
    first = open_bench(**({} if case == "before" else on | {"deliver_max_age_days": 7}))
    today = f"{datetime.now(UTC):%Y%m%d}"
    priority = Priority.BULK if case == "backfill" else Priority.LIVE
    first.submit(first.image(StudyDate="20190101" if case == "old" else today), priority)
    assert (len(first.rows(details)), first.rows(patients)) == (1, [])

    bench = open_bench(first.study, **on, deliver_backfill=True, deliver_max_age_days=7)
    bench.score(FAULTY)
    bench.deliver()
    with bench.database.write() as tx:
        images.requeue(tx, sa.true(), Priority.LIVE)
    bench.score(FAULTY)
    bench.deliver()
    assert (bench.summary().revision, bench.rows()) == (2, [])

    bench.add(priority=Priority.BULK, StudyInstanceUID=uid.generate_uid(), StudyDate=today)
    bench.deliver()
    assert (len(archive.files), len(hook.requests)) == (3, 2)


@on_both_databases
def test_a_failed_image_that_a_backfill_brings_again_is_still_announced(open_bench, hook):
    bench = open_bench(webhooks=hook.url, webhook_events="image", keep_failed_days=0)
    ds = bench.add(FAILED)
    bench.expire()
    bench.submit(ds, Priority.BULK)
    bench.score(PASSED)
    bench.deliver()
    assert [event["status"] for event in hook.events("image.finished")] == ["failed", "scored"]


@pytest.mark.parametrize("end", ["delivered", "expired", "not wanted"])
def test_the_patients_details_go_as_soon_as_nothing_needs_them(open_bench, later, end):
    archive = Archive()
    bench = open_bench(pacs=archive.address, keep_scored_days=0)
    bench.add(PASSED if end == "not wanted" else FAULTY, PatientName="Unmistakable^Name")
    bench.expire()
    assert bench.spooled() == []
    assert on_disk(bench, "Unmistakable")
    bench.deliver()
    assert on_disk(bench, "Unmistakable") == (end != "not wanted")
    if end == "delivered":
        bench.end_backoff()
        with archive:
            bench.deliver()
    elif end == "expired":
        later(days=29)
        bench.expire()
        assert len(bench.rows(state="waiting")) == 3
        later(days=31)
        bench.expire()
        assert metric(bench, "deliveries_total", outcome="expired") == 3
    assert not on_disk(bench, "Unmistakable")


@on_both_databases
def test_retention_reaches_details_events_objects_and_studies(open_bench, archive, hook, later):
    bench = open_bench(pacs=archive.address, webhooks=hook.url, keep_results_days=100)
    later(days=0)
    bench.add(AccessionNumber="A1")
    later(days=0.5)
    bench.add(PASSED, "RCC")
    bench.deliver()

    def after(days):
        later(days=days)
        bench.expire()
        bench.deliver()
        named = {row.image for row in bench.rows(patients)}
        held = [row.image in named for row in bench.rows(details)]
        return held, len(bench.rows()), len(bench.rows(studies))

    with bench.database.read() as tx:
        assert [accession_number(tx, seq) for seq in (1, 2, 3)] == ["A1", None, None]
    assert after(0.9) == ([True, True], 6, 1)  # as long as the files, which can be scored again
    assert after(2) == ([True, False], 6, 1)  # the flagged one's, for a dismissal
    assert after(31) == ([False, False], 3, 1)
    assert after(100.2) == ([False], 2, 1)
    assert after(101) == ([], 0, 0)
    assert (len(archive.files), len(hook.requests)) == (3, 3)


@on_both_databases
def test_erasure_takes_back_what_waits_and_loses_nothing_of_the_rest(open_bench, hook):
    archive, hook.answer = Archive(), lambda _: 503
    bench = open_bench(pacs=archive.address, webhooks=hook.url, keep_scored_days=0)
    gone, kept = bench.add(FAULTY, "LCC"), bench.add(FAULTY, "RCC")
    bench.deliver()
    bench.expire()
    with bench.database.write() as tx:
        erasing.erase(tx, list(images.named(tx, gone.SOPInstanceUID)))
    assert gone.SOPInstanceUID not in str([row.payload for row in bench.rows()])

    hook.answer, hook.requests = (lambda _: 200), []
    bench.end_backoff()
    with archive:
        bench.deliver()
    sent = [*archive.files, *(request.body for request in hook.requests)]
    assert len(sent) == 5
    assert all(kept.SOPInstanceUID.encode() in each for each in sent)
    assert not any(gone.SOPInstanceUID.encode() in each for each in sent)


def test_an_erased_study_leaves_no_trace(open_bench, hook):
    hook.answer = lambda _: 503
    bench = open_bench(pacs=Archive().address, webhooks=hook.url)
    bench.add(PatientName="Unmistakable^Name", AccessionNumber="ACCESSION-1")
    bench.deliver()
    traces = "Unmistakable", "ACCESSION-1", bench.study
    assert all(on_disk(bench, text) for text in traces)
    with bench.database.write() as tx:
        erasing.erase(tx, images.numbers_of_study(tx, bench.study))
    bench.expire()
    assert not any(on_disk(bench, text) for text in traces)
    assert bench.rows() == bench.rows(studies) == []


def test_an_erased_patient_leaves_no_hash_in_a_study_that_stays(open_bench, archive):
    bench = open_bench(pacs=archive.address)
    stray, _ = (bench.add(PatientID=id) for id in "12")
    bench.deliver()
    keys = [row.patient_key for row in bench.rows(details)]
    with bench.database.write() as tx:
        erasing.erase(tx, list(images.named(tx, stray.SOPInstanceUID)))
    bench.expire()
    assert [on_disk(bench, key) for key in keys] == [False, True]
    assert len(bench.rows(state="delivered")) == 3


def test_no_round_reads_a_whole_table(open_bench, archive, hook, later):
    """By SQLite's own plans for every statement of an image's way, from intake to its end."""
    bench, statements = open_bench(pacs=archive.address, webhooks=hook.url), {}
    with bench.database.read() as tx:
        engine = tx.connection.engine

    def note(_connection, _cursor, statement, values, _context, many):
        statements[statement] = values[0] if many else values

    sa.event.listen(engine, "before_cursor_execute", note)
    bench.add()
    bench.deliver()
    metrics.render(bench.storage)
    upkeep.keep_time(bench.storage, clock.Ticker())
    for days in (2, 100, 4000):
        later(days=days)
        bench.expire()
    sa.event.remove(engine, "before_cursor_execute", note)

    large = ("outbox", "details", "studies", "images", "previews")
    ours = {s: values for s, values in statements.items() if any(t in s for t in large[:3])}
    assert len(ours) > 20
    with bench.database.read() as tx:
        for statement, values in ours.items():
            plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values)
            scans = [row.detail for row in plan if row.detail.startswith("SCAN")]
            scans = [s for s in scans if s.split()[1].startswith(large) and "_due_at_" not in s]
            assert not scans, statement
