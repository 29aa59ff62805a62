"""Drift on both databases, with the test in the place of a worker."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from prometheus_client.parser import text_string_to_metric_families

from mammoqc.result import Result
from mammoqc_service.drift import report, watching
from mammoqc_service.drift.tables import samples, watched
from mammoqc_service.drift.tracker import Finding, Tracker
from mammoqc_service.pipeline import erasing, recording
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.rest import metrics
from mammoqc_service.settings import Settings
from mammoqc_service.store import jobs, migrations, workers
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Database
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.schema import counters, images
from testkit.drawn import Clinic


def score(storage, drawn, device="A", site="North", priority=Priority.LIVE, days_ago=0):
    with storage.database.write() as tx:
        for sample in drawn:
            row = dict.fromkeys(["id", "identity", "header_digest", "spool_key"], uuid.uuid4().hex)
            row |= {"route": "dicom", "sender": "ae:PACS", "revision": 0, "status": "queued"}
            row |= {"site": site, "device": device, "study_instance_uid": sample.study}
            row["received_at"] = tx.now - timedelta(days_ago)
            seq = tx.run(sa.insert(images).returning(images.c.seq), row).scalar_one()
            finish(tx, storage, seq, sample, priority)


def finish(tx, storage, seq, sample, priority):
    jobs.enqueue(tx, seq, priority)
    (job,) = jobs.claim(tx, 1, 60, idle=True)
    result = Result(status="scored", score=sample.score, flagged=False, model=sample.model)
    verdict = ScoredImage(result, sample.features.tobytes(), levels=sample.levels.tobytes())
    tally = Tally()
    recording.finish(tx, job, verdict, tally, storage.settings.max_devices)
    tally.save(tx)


def one_image():
    return [next(Clinic(0).studies(1))]


def devices(storage):
    watching.watch(storage)
    with storage.database.read() as tx:
        return {one.device or one.site: one for one in report.devices(tx, storage.settings)}


def stored(storage, query):
    with storage.database.read() as tx:
        return tx.run(query).all()


def scraped(storage):
    families = text_string_to_metric_families(metrics.render(storage).decode())
    return [sample for family in families for sample in family.samples]


def test_many_processes_find_what_one_tracker_finds(open_intake):
    storages, clinic = [open_intake().storage for _ in range(3)], Clinic(1)
    drawn = [*clinic.studies(20), *clinic.studies(17, contrast=3)]
    with ThreadPoolExecutor(3) as threads:
        for start in range(0, len(drawn), 37):  # so that batches end within studies
            score(storages[0], drawn[start : start + 37])
            list(threads.map(watching.watch, storages))
    alone = Tracker()
    alone.meet("m", None)
    for sample in drawn:
        alone.add(sample)
    storage = storages[0]
    ((finding,),) = stored(storage, sa.select(watched.c.finding))
    assert Finding.model_validate_json(finding) == alone.finding
    assert len(stored(storage, sa.select(samples))) == 4 * len(alone.window) < len(drawn)
    found = devices(storage)["A"]
    assert (found.state, found.new, found.learning) == ("shifted", True, False)

    with storage.database.write() as tx:
        assert watching.accept(tx, found.id)
    assert devices(storage)["A"].state == "learning"
    assert not stored(storage, sa.select(samples))


def test_an_acceptance_is_not_undone_by_a_round_under_way(open_intake, monkeypatch):
    storage, clinic = open_intake().storage, Clinic(1)
    score(storage, clinic.studies(2))
    id = devices(storage)["A"].id
    score(storage, clinic.studies(1))

    def accept_meanwhile(tracker, sample):
        with storage.database.write() as tx:
            watching.accept(tx, id)

    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "add", accept_meanwhile)
        watching.watch(storage)
    watching.watch(storage)
    assert stored(storage, sa.select(samples.c.watched)) == [(id,)] * 4


def test_backfills_and_rescoring_are_left_out_and_erasure_takes_the_sample(open_intake):
    storage = open_intake().storage
    score(storage, one_image(), device="Retired", priority=Priority.BULK)
    score(storage, one_image())
    with storage.database.write() as tx:
        finish(tx, storage, 1, *one_image(), Priority.LIVE)
    assert devices(storage).keys() == {"A"}
    assert stored(storage, sa.select(samples.c.image)) == [(2,)]
    with storage.database.write() as tx:
        erasing.erase(tx, [2])
    assert not stored(storage, sa.select(samples))


def test_new_and_silent_devices(open_intake, model):
    storage = open_intake(drift_silent_days_by_device={"Van": 30}).storage
    calibration = model.bundle.manifest.calibration
    (known,) = calibration.devices
    with storage.database.write() as tx:
        workers.publish(tx, "m", calibration)
    for days_ago in (30, 29, 28):
        for device in ("Broken", "Van", "Moved"):
            score(storage, one_image(), device, days_ago=days_ago)
    for device, site in [(known, "North"), ("Moved", "South"), (None, "East"), (None, "West")]:
        score(storage, one_image(), device, site)
    found = devices(storage)
    assert {name: one.state for name, one in found.items()} == {
        **dict.fromkeys([known, "Van", "Moved"], "learning"),
        **dict.fromkeys(["East", "West"], "new"),
        "Broken": "silent",
    }
    assert found["Moved"].site == "South"
    silent = {"site": "North", "device": "Broken", "condition": "silent"}
    assert [s.value for s in scraped(storage) if s.labels == silent] == [1]
    with storage.database.write() as tx:
        assert watching.forget(tx, found["Broken"].id)
    assert "Broken" not in devices(storage)


def test_senders_cannot_grow_the_labels_or_the_tables(open_intake):
    storage, seen = open_intake(max_devices=3).storage, set()
    for number in range(8):
        score(storage, one_image(), "Van", f"site {number}")
        score(storage, one_image(), f"device {number}")
        score(storage, one_image(), None, f"site {number}")
        watching.watch(storage)
        seen |= {(s.labels.get("site"), s.labels.get("device")) for s in scraped(storage)}
    assert {site for site, _ in seen} == {None, "North", "site 0", "other"}
    assert {device for _, device in seen} == {None, "Van", "device 0", "unknown", "other"}
    assert len(devices(storage)) == 3
    assert not stored(storage, sa.select(samples).filter_by(watched=None))


def test_a_past_visitor_makes_room_for_a_new_device_and_a_silent_one_does_not(open_intake):
    storage = open_intake(max_devices=2).storage
    for device, days_ago in [("Broken", 62), ("Broken", 61), ("Broken", 60), ("Visitor", 40)]:
        score(storage, one_image(), device, days_ago=days_ago)
    assert devices(storage).keys() == {"Broken", "Visitor"}
    score(storage, one_image(), "A")
    score(storage, one_image(), "B")
    assert devices(storage).keys() == {"Broken", "A"}


def test_a_counter_starts_at_zero_or_says_when_it_began(open_intake):
    storage = open_intake().storage

    def values(name):
        return [sample.value for sample in scraped(storage) if sample.name == f"mammoqc_{name}"]

    score(storage, one_image())
    assert values("flags_total") == [0] * 9
    (began,) = values("images_created")
    score(storage, one_image())
    assert values("images_created") == values("score_created") == [pytest.approx(began)]


def test_an_upgrade_calls_no_device_new_and_no_count_recent(open_intake, tmp_path, database_url):
    (tmp_path / "data").mkdir()
    database = Database(Settings(data_dir=tmp_path / "data", database_url=database_url))
    config = Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    with database.write() as tx:
        config.attributes["connection"] = tx.connection
        command.upgrade(config, "0001")
        for source in (["North", "A"], ["South", "A"], ["East", "unknown"], ["other", "other"]):
            row = {"name": "score", "labels": json.dumps([*source, "sum"]), "value": 9}
            tx.run(sa.insert(counters), row)
    database.close()
    storage = open_intake().storage
    assert "mammoqc_device_calibrated" not in {sample.name for sample in scraped(storage)}
    score(storage, one_image())
    score(storage, one_image(), None, "East")
    assert {name: one.new for name, one in devices(storage).items()} == {"A": False, "East": False}
    assert "mammoqc_score_created" not in {sample.name for sample in scraped(storage)}
