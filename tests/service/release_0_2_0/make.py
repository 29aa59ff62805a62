"""Write `data.zip`: a data folder of release 0.2.0, with what its API answered about it.

Run it from a checkout of that release (commit 986f7a5), with any small bundle:

    PYTHONPATH=.:core:service python PATH/TO/make.py BUNDLE

All images are phantoms, and the patient is made up.
"""
# ruff: noqa: TID251, I001

import json
import sys
import tempfile
import threading
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from fastapi.testclient import TestClient

import mammoqc
from mammoqc.reading import read
from mammoqc_service import drift, scoring
from mammoqc_service.health import Health
from mammoqc_service.intake import Intake
from mammoqc_service.rest.app import create_app
from mammoqc_service.settings import Settings
from mammoqc_service.storage import Storage
from mammoqc_service.store.database import Transaction
from tests.support.bench import FAILED, FAULTY, PASSED, SKIPPED, Bench
from tests.support.destinations import SECRET, Archive, WebServer
from tests.support.images import phantom, write

HERE = Path(__file__).parent
PATIENT = {"PatientName": "Phantom^Zoë", "PatientID": "P-1", "SpecificCharacterSet": "ISO_IR 192"}


def fill(bench, api, scored):
    """One study is delivered, a second waits in the outbox, and one image waits to be scored."""
    bench.add(scored, "RCC", **PATIENT)
    bench.add(FAULTY, "LMLO", AccessionNumber="A-1", **PATIENT)
    bench.add(SKIPPED, "LCC", Modality="CT", **PATIENT)
    bench.deliver()
    bench.expire(keep_scored_days=0)
    bench.study = "2.25.2"
    judged = bench.add(FAULTY, "RMLO", **PATIENT).SOPInstanceUID
    bench.add(FAILED, "LCC", **PATIENT)
    api.post(f"/v1/images/{judged}/rescore").raise_for_status()
    bench.score(FAULTY)
    for label in ("uncertain", "outlier"):
        api.put(f"/v1/images/{judged}/review", json={"label": label, "note": "Seen."})
    bench.close()
    bench.study = "2.25.3"
    bench.add(PASSED, "LCC", InstitutionName="North", **PATIENT)
    bench.submit(bench.image("RCC", SOPInstanceUID="2.25.31", **PATIENT))
    drift.watch(bench.storage)


def answers(api):
    images = api.get("/v1/images").json()["items"]
    paths = ["/v1/images", "/v1/worklist", "/v1/scores", "/v1/sites", "/v1/deliveries"]
    paths += ["/v1/overview?by=device&until=2025-06-02", "/v1/devices"]
    paths += [f"/v1/studies/{uid}" for uid in sorted({i["study_instance_uid"] for i in images})]
    for id in (image["id"] for image in images):
        paths += [f"/v1/images/{id}/revisions", f"/v1/images/{id}/review", f"/v1/worklist/{id}"]
    return {path: api.get(path).raise_for_status().json() for path in paths}


def main(folder, archive, hook):
    Transaction.now = datetime(2025, 6, 2, 9, tzinfo=UTC)
    model = mammoqc.load(sys.argv[1])
    [scored] = scoring.judge(model, [read(write(folder / "one.dcm", phantom(0)))])
    settings = Settings(
        data_dir=folder / "data",
        pacs=archive.address,
        webhooks=hook.url,
        webhook_secret=SECRET,
        study_quiet_seconds=0,
        min_free_mb=1,
    )
    intake, stop = Intake(Storage(settings), lambda: None), threading.Event()
    app = create_app(intake, Health({}, {}, stop), stop)
    api = TestClient(app, base_url="http://localhost", client=("127.0.0.1", 1))
    fill(Bench(intake, "2.25.1"), api, scored)
    found = answers(api)
    labels = api.get("/v1/labels.csv").text
    intake.storage.database.close()
    with zipfile.ZipFile(HERE / "data.zip", "w", zipfile.ZIP_LZMA) as packed:
        for path in sorted(settings.data_dir.rglob("*")):
            packed.write(path, path.relative_to(folder))
        packed.writestr("answers.json", json.dumps(found))
        packed.writestr("labels.csv", labels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Archive() as archive, WebServer() as hook:
        main(Path(folder), archive, hook)
