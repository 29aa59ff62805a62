"""A data folder that release 0.2.0 wrote opens whole. `make.py` says what it holds."""

import csv
import json
import sqlite3
import threading
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.rest.app import create_app
from mammoqc_service.runtime.health import Health
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.storage import Storage
from testkit.destinations import SECRET, Archive, WebServer
from testkit.servers import until

FOR_EVER = {f"keep_{what}_days": 36500 for what in ("scored", "results", "previews", "deliveries")}


@pytest.fixture
def unpacked(tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("data.zip")) as packed:
        packed.extractall(tmp_path)
    return tmp_path


def stored(folder, query):
    with closing(sqlite3.connect(folder / "data" / "mammoqc.db")) as connection:
        return connection.execute(query).fetchall()


def without_new_fields(now, then):
    """Today's answer may have more fields than the release's had, and no other difference."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_fields(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [without_new_fields(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_the_api_answers_as_the_release_did(unpacked, monkeypatch):
    monkeypatch.setattr(Transaction, "now", datetime(2025, 6, 2, 9, tzinfo=UTC))
    assert stored(unpacked, "SELECT * FROM alembic_version") == [("0006",)]
    previews = stored(unpacked, "SELECT id, preview FROM previews JOIN images ON image = seq")
    audit = stored(unpacked, "SELECT seq, action, image_id FROM audit ORDER BY seq DESC")
    storage, stop = Storage(Settings(data_dir=unpacked / "data")), threading.Event()
    app = create_app(Intake(storage, lambda: None), Health({}, {}, stop), stop)
    with closing(storage.database):
        api = TestClient(app, base_url="http://localhost", client=("127.0.0.1", 1))
        entries = api.get("/v1/audit?limit=1000").json()["items"]
        assert [(e["seq"], e["action"], e["image_id"]) for e in entries] == audit
        [(scored,)] = stored(unpacked, "SELECT count(*) FROM images WHERE status = 'scored'")
        assert api.get("/v1/quality").json()["total"]["rates"]["grade:none"]["count"] == scored
        for path, then in json.loads((unpacked / "answers.json").read_text()).items():
            now = api.get(path).json()
            if "by=device" in path:  # its one device stood at two sites, which now have a row each
                rows, [merged] = now.pop("groups"), then.pop("groups")
                assert {row["name"] for row in rows} == {merged["name"]}
                for count in merged["series"]:
                    assert sum(row[count] for row in rows) == merged[count]
            assert without_new_fields(now, then) == then, path
        assert len(previews) == 4
        for id, preview in previews:
            assert api.get(f"/v1/images/{id}/preview").content == preview
        [then] = csv.DictReader((unpacked / "labels.csv").read_text().splitlines())
        [now] = csv.DictReader(api.get("/v1/labels.csv").text.splitlines())
        assert without_new_fields(now, then) == then


def test_the_work_that_waited_is_finished(unpacked, site):
    waiting = {uid for (uid,) in stored(unpacked, "SELECT uid FROM outbox WHERE state = 'waiting'")}
    with Archive() as archive, WebServer() as hook:
        destinations = {"pacs": archive.address, "webhooks": hook.url, "webhook_secret": SECRET}
        service = site.serve(data_dir=unpacked / "data", **destinations, **FOR_EVER)
        assert service.result("2.25.31")["status"] == "scored"

        def arrived():
            objects = {ds.SOPInstanceUID for ds in archive.received()}
            return objects | {request.headers["webhook-id"] for request in hook.requests}

        until(lambda: waiting <= arrived())
        until(lambda: service.http.get("/v1/studies/2.25.3").json()["complete"])
    objects = [ds for ds in archive.received() if ds.SOPInstanceUID in waiting]
    assert sorted(ds.Modality for ds in objects) == ["KO", "OT", "SR"]
    assert {(str(ds.PatientName), ds.StudyInstanceUID) for ds in objects} == {
        ("Phantom^Zoë", "2.25.2")
    }
    assert service.metric("images_total") == 7
