"""The same REST requests to two services, whose databases hold few results and many.

The rows are written to the first schema, so each service's start also times its migration.
"""

import random
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import sqlalchemy as sa

import mammoqc
from mammoqc.result import Hint, Result
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Database
from mammoqc_service.store.migrations import migrate
from testkit.senders import image, to_bytes
from testkit.servers import PostgreSQL
from testkit.service import Installation, Role

from .files import UNCOMPRESSED, Files

FEW, MANY, REPEATS = 40_000, 4_000_000, 15
SECONDS_APART = 20  # so many images a day, and more days for the larger one
REQUESTS = {
    "An image by its id": "/v1/images/id-{n}",
    "By its SOP Instance UID": "/v1/images/2.25.{n}",
    "A study": "/v1/studies/2.25.0.{study}",
    "The newest 100": "/v1/images",
    "A page from the middle": "/v1/images?cursor={n}",
    "Since yesterday": "/v1/images?since={yesterday}",
    "Flagged": "/v1/images?flagged=true",
    "Of a category": "/v1/images?category=implant",
    "Flagged, of a device": "/v1/images?flagged=true&device=device-3",
    "A device at the wrong site: none": "/v1/images?site=site-0&device=device-3",
    "A device without failures: none": "/v1/images?status=failed&device=device-3",
    "A device without the category: none": "/v1/images?category=paddle&device=device-3",
    "Flagged, of a category never seen: none": "/v1/images?flagged=true&category=pacemaker",
    "The worklist": "/v1/worklist",
    "`/metrics`": "/metrics",
}

# Seven devices at four sites. One image in 50 is flagged, and one in 1,000 of device-0's failed.
_IMAGES = """
INSERT INTO images (seq, id, identity, header_digest, received_at, finished_at, route, sender,
    sop_instance_uid, study_instance_uid, site, device, laterality, "view", revision, status,
    flagged, score, model)
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
SELECT n, 'id-' || n, 'identity-' || n, '', {moment}, {moment}, 'dicom', 'ae:PACS',
    '2.25.' || n, '2.25.0.' || (n / 4), 'site-' || (n / 4 % 7 / 2), 'device-' || (n / 4 % 7),
    'L', 'CC', 1, CASE WHEN n % 7000 = 1 THEN 'failed' ELSE 'scored' END,
    CASE WHEN n % 7000 != 1 THEN n % 50 = 0 END, 1, :model
FROM numbers"""
_MOMENT = {
    "sqlite": "datetime(:start + n * :apart, 'unixepoch') || '.000000'",
    "postgresql": "to_timestamp(:start + n * :apart)",
}
_RESULTS = """
INSERT INTO results (image, revision, created_at, status, body)
SELECT seq, 1, finished_at, status,
    CASE WHEN flagged THEN :flagged WHEN NOT flagged THEN :passed ELSE :failed END
FROM images"""
_CATEGORIES = """
INSERT INTO categories (image, category)
SELECT seq, CASE WHEN device = 'device-0' THEN 'paddle' ELSE 'implant' END
FROM images WHERE flagged"""


def measure(files: Files, bundle: Path, folder: Path, postgresql: bool) -> list[dict[str, object]]:
    result = mammoqc.load(bundle).score(files[UNCOMPRESSED][0])
    with ExitStack() as stack:
        site = stack.enter_context(Installation(folder, model=bundle))
        server = stack.enter_context(PostgreSQL()) if postgresql else None
        services, migrations = {}, []
        for count in (FEW, MANY):
            url = server.new_database() if server else f"sqlite:///{folder}/{count}.db"
            migrations.append(_fill(Settings(database_url=url), count, result))
            services[count] = site.serve(database_url=url, data_dir=folder / str(count))
            for device in range(7):  # so that /metrics has counts and devices to show
                services[count].post(to_bytes(image(DeviceSerialNumber=str(device))))
        rows = [("Migrating from 0.1.0", *migrations)]
        for name, request in REQUESTS.items():
            turns = [[_time(services[n], request, n) for n in services] for _ in range(REPEATS)]
            rows.append((name, *map(median, zip(*turns, strict=True))))
    return [
        {"Request": name, f"{FEW:,}, ms": 1e3 * a, f"{MANY:,}, ms": 1e3 * b, "Ratio": b / a}
        for name, a, b in rows
    ]


def _fill(settings: Settings, count: int, passed: Result) -> float:
    """Gives the seconds that the migration took."""
    hint = Hint(category="implant", confidence=0.9, evidence="For a benchmark.", box=(0, 0, 9, 9))
    flagged = passed.model_copy(update={"flagged": True, "hints": [hint]})
    failed = Result(status="failed", reason_code="truncated", reason="For a benchmark.")
    values = {
        name: result.model_dump_json(exclude_computed_fields=True)
        for name, result in {"passed": passed, "flagged": flagged, "failed": failed}.items()
    }
    start = int(time.time()) - count * SECONDS_APART
    values |= {"count": count, "model": passed.model, "start": start, "apart": SECONDS_APART}
    with closing(Database(settings)) as database:
        migrate(database, "0001")
        with database.write() as tx:
            images = _IMAGES.format(moment=_MOMENT[tx.connection.dialect.name])
            for statement in (images, _RESULTS, _CATEGORIES):
                tx.run(sa.text(statement), values)
            if not database.file:  # as autovacuum would have done
                tx.run(sa.text("ANALYZE"))
        started = time.monotonic()
        migrate(database)
        return time.monotonic() - started


def _time(service: Role, request: str, count: int) -> float:
    n = random.randrange(count // 4, count)
    yesterday = f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"
    started = time.monotonic()
    service.http.get(request.format(n=n, study=n // 4, yesterday=yesterday)).raise_for_status()
    return time.monotonic() - started
