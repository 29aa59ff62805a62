"""How much slower the quality pages' queries get as the database grows from 40,000 images.

    python -m benchmarks.quality_scale [--images 4000000] [--postgresql]

The rows are written by SQL: 1,100 images a day, so the small database holds 37 days and the large
one ten years. There are 5 sites with 4 devices and 8 radiographers each. A radiographer moves to
another of her site's devices each day, and is succeeded after five years. Both have an action
for each week of the ten years. Each time is the best of
five, for a whole REST request. On SQLite it is processor time.
"""

import argparse
import tempfile
import threading
import time
import timeit
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import sqlalchemy as sa
from fastapi.testclient import TestClient

from mammoqc.checks.registry import IMAGE_CHECKS, STUDY_CHECKS
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.quality import actions, measures, totals
from mammoqc_service.quality.tables import sums
from mammoqc_service.quality.totals import Cell, rows_of
from mammoqc_service.rest.app import create_app
from mammoqc_service.runtime.health import Health
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.storage import Storage
from testkit.servers import PostgreSQL

STUDIES_A_DAY = 275
TODAY = date(2025, 10, 23)
KINDS = 7  # of image, each with other counts
CELL = "operator, site, device, view"


def days_ago(days: int) -> date:
    return TODAY - timedelta(days)


def counts_of(subject: str, kind: int) -> totals.Counts:
    """As many keys as a real entry has."""
    checks = list(STUDY_CHECKS if subject == "study" else IMAGE_CHECKS)
    keys = [f"told:{name}" for name in checks[kind % 2 :][:13]]
    keys += [f"unmet:{name}" for name in checks[1:13][kind::KINDS]]
    if subject == "study":
        advice = ["advice:accept"] if kind else ["advice:incomplete", "incomplete"]
        return dict.fromkeys([*keys, "studies", *advice], 1)
    grade = ("perfect", "good", "moderate")[kind % 3]
    keys += ["images", "graded", f"grade:{grade}", measures.pressure_key(6 + 2 * kind)]
    dose = measures.observed(measures.dose_key("2d", 25 + 10 * kind), 1 + kind / 4)
    return dict.fromkeys(keys, 1) | measures.observed("pressure", 6 + 2 * kind) | dose


@contextmanager
def filling(database: Database) -> Iterator[Transaction]:
    """SQLite's journal would write the gigabytes twice."""
    with database.read(slow=True) as tx:
        if database.file:
            for pragma in ("journal_mode=OFF", "synchronous=OFF", "cache_size=-200000"):
                tx.connection.exec_driver_sql(f"PRAGMA {pragma}")
            tx.connection.exec_driver_sql("BEGIN")
        yield tx
    database.close()  # so that the queries get new connections, with the service's settings


def fill(tx: Transaction, count: int) -> None:
    sqlite, study = tx.connection.dialect.name == "sqlite", "((n - 1) / 4)"
    ago = f"(({count} - n) / {4 * STUDIES_A_DAY})"
    day = f"date('{TODAY}', -{ago} || ' days')" if sqlite else f"DATE '{TODAY}' - {ago}"
    post = f"({study} % 40)"
    generation = f"(({ago} + 45 * {post} + 60) / 1826)"
    numbers = f"WITH RECURSIVE ns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < {count})"
    name = "CAST(n + 100000000 AS text)"
    run = tx.connection.connection.cursor().execute
    run(f"""{numbers} INSERT INTO images (seq, id, identity, header_digest, received_at, route,
            sender, study_instance_uid, revision, status)
        SELECT n, {name}, {name}, '', '{TODAY} 00:00:00.000000', 'dicom', 'ae:PACS',
            CAST({study} + 100000000 AS text), 1, 'scored' FROM ns""")
    for subject, view, which in (
        ("image", "CASE n % 2 WHEN 0 THEN 'CC' ELSE 'MLO' END", "1 = 1"),
        ("study", "''", "n % 4 = 1"),
    ):
        texts = (f"WHEN {k} THEN '{totals.to_text(counts_of(subject, k))}'" for k in range(KINDS))
        run(f"""{numbers} INSERT INTO quality_entries (image, subject, day, {CELL}, counts, sampled)
            SELECT n, '{subject}', {day}, 'operator-' || {post} || '-' || {generation},
                'site-' || ({post} / 8), 'device-' || ({post} / 8 * 4 + ({post} + {ago}) % 4),
                {view}, CASE {study} % {KINDS} {" ".join(texts)} END,
                CASE WHEN '{subject}' = 'study' AND {study} % 127 = 0 THEN TRUE END
            FROM ns WHERE {which}""")
    _fill_sums(tx)
    for week in range(520):
        action = {"day": days_ago(7 * week), "site": "site-2", "measure": "unmet:dose"}
        actions.add(tx, actions.NewAction(kind="feedback", text="Said.", **action), "token:a")
    if not sqlite:  # as its autovacuum would
        tx.connection.exec_driver_sql("ANALYZE")


def _fill_sums(tx: Transaction) -> None:
    """A cell's day counts one entry of each kind. The longer periods are the sums of their days."""

    @cache
    def text(subject: str, days: int) -> str:
        every = totals.total_of(counts_of(subject, kind) for kind in range(KINDS))
        return totals.to_text({key: days * amount for key, amount in every.items()})

    query = sa.text(f"SELECT DISTINCT day, {CELL} FROM quality_entries").columns(day=sa.Date)
    days = Counter(key for day, *cell in tx.run(query) for key in rows_of(day, Cell(*cell)))
    rows = [(*key, text("image" if key[-1] else "study", days[key])) for key in sorted(days)]
    tx.run(sa.insert(sums), [dict(zip(sums.c.keys(), row, strict=True)) for row in rows])


def requests() -> dict[str, str]:
    """As the pages send them."""
    year, odd = "since=2024-11-01", f"since={days_ago(372)}&until={days_ago(8)}"
    figures, images, hers = (
        "quality?by=operator",
        "quality/images?limit=48",
        "operator=operator-7-0",
    )
    return {
        "Figures of this month": f"{figures}&since=2025-10-01",
        "Of 30 days": f"{figures}&since={days_ago(29)}",
        "Of 3 months": f"{figures}&since=2025-08-01",
        "Of 12 months": f"{figures}&{year}",
        "Of 12 months and one radiographer": f"{figures}&{year}&{hers}",
        "Of 365 days from mid-month": f"{figures}&{odd}",
        "Of those days and one view": f"{figures}&{odd}&view=MLO",
        "Of those days, by device": f"quality?by=device&{odd}",
        "Of all time": figures,
        "Images with an unmet check": f"{images}&{year}&measure=unmet:dose",
        "Those of one radiographer": f"{images}&{year}&measure=unmet:dose&{hers}",
        "Images of a site that none matches": f"{images}&{year}&measure=repeated&site=site-2",
        "Incomplete studies": f"studies?limit=48&{year}&measure=incomplete",
        "The filters' values": "quality/choices",
        "Records of this month": f"quality/records?since=2025-10-01&until={TODAY}",
        "Records of 3 months": f"quality/records?since=2025-08-01&until={TODAY}",
        "The report of 3 months": f"quality/report.html?since=2025-08-01&until={TODAY}",
    }


def client_of(storage: Storage) -> TestClient:
    stop = threading.Event()
    app = create_app(Intake(storage, lambda: None), Health({}, {}, stop), stop)
    return TestClient(app, "http://localhost/v1/", client=("127.0.0.1", 1))


def seconds(client: TestClient, path: str, clock: Callable[[], float]) -> float:
    return timeit.timeit(lambda: client.get(path).raise_for_status(), timer=clock, number=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=4_000_000)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--keep", type=Path, help="A folder for the SQLite files, to use again")
    options = parser.parse_args()
    sizes, clients = (40_000, options.images), []
    clock = time.perf_counter if options.postgresql else time.process_time
    with ExitStack() as stack:
        server = stack.enter_context(PostgreSQL()) if options.postgresql else None
        root = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for count in sizes:
            (folder := root / str(count)).mkdir(parents=True, exist_ok=True)
            settings = Settings(data_dir=folder, database_url=server and server.new_database())
            database = stack.enter_context(closing((storage := Storage(settings)).database))
            with filling(database) as tx:
                if not totals.extent(tx):
                    fill(tx, count)
            clients.append(client_of(storage))
        print(f"{'':40}{sizes[0]:>11,}{sizes[1]:>11,}  ratio")
        for name, path in requests().items():
            turns = [[seconds(client, path, clock) for client in clients] for _ in range(5)]
            few, many = (1000 * min(times) for times in zip(*turns, strict=True))
            print(f"{name:40}{few:8.0f} ms{many:8.0f} ms{many / few:7.2f}")


if __name__ == "__main__":
    main()
