"""How much slower the worklist and the overview get as the database grows from 40,000 images.

    python -m benchmarks.review_scale [--images 4000000] [--postgresql]

The rows are written by SQL: 1,100 images a day from 20 devices, 2% flagged and 0.5% drawn for a
spot check, of which all but the newest have a verdict. Each time is the best of seven. On
SQLite it is processor time, which other work on the machine does not stretch.
"""

import argparse
import tempfile
import time
import timeit
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from mammoqc_service.review import overview, worklist
from mammoqc_service.review.worklist import WorklistFilters
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.migrations import migrate
from testkit.servers import PostgreSQL
from testkit.verdicts import PASSED, flagged

PER_DAY = 1100
NOW = datetime.now(UTC)
LISTS = {
    "Open flags": WorklistFilters(state="open"),
    "Open flags of a device": WorklistFilters(state="open", device="device-7"),
    "Confirmed, of a site, a month ago": WorklistFilters(
        state="outlier", site="site-2", until=NOW - timedelta(days=30)
    ),
    "Passed, of a site": WorklistFilters(show="passed", site="site-2"),
    "Failed, of a site (none)": WorklistFilters(show="failed", site="site-2"),
    "Flags of a category (none)": WorklistFilters(category="paddle"),
    "A site with another's device (none)": WorklistFilters(
        show="passed", site="site-2", device="device-0"
    ),
}
OVERVIEWS = {"Overview of 90 days": NOW.date() - timedelta(days=89), "Overview of all time": None}


def fill(tx: Transaction, count: int) -> None:
    today = int(NOW.timestamp()) // 86400
    day = f"({today} - ({count} - n) / {PER_DAY})"
    if tx.connection.dialect.name == "sqlite":
        moment = f"datetime({day} * 86400, 'unixepoch') || '.000000'"
    else:
        moment = f"to_timestamp(CAST({day} AS bigint) * 86400)"
    name = "CAST(n + 100000000 AS text)"
    bodies = [result.model_dump_json() for result in (flagged("implant"), PASSED)]
    for statement in (
        f"""WITH RECURSIVE ns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < {count})
        INSERT INTO images (seq, id, identity, header_digest, received_at, route, sender,
            site, device, revision, status, flagged)
        SELECT n, {name}, {name}, '', {moment}, 'dicom', 'ae:PACS',
            'site-' || (n / 4 % 5), 'device-' || (n / 4 % 20), 1, 'scored', n % 49 = 0 FROM ns""",
        f"""INSERT INTO results (image, revision, created_at, status, body)
        SELECT seq, 1, received_at, status,
            CASE WHEN flagged THEN '{bodies[0]}' ELSE '{bodies[1]}' END FROM images""",
        f"""INSERT INTO cases (image, pool, hint, verdict, label)
        SELECT seq, CASE WHEN flagged THEN 'flagged' ELSE 'sampled' END,
            CASE WHEN flagged THEN 'implant' ELSE '' END, CASE WHEN seq > {count - 5000} THEN 0
            ELSE 1 END, CASE WHEN seq > {count - 5000} THEN NULL
            WHEN flagged AND seq % 3 > 0 THEN 'outlier' ELSE 'inlier' END
        FROM images WHERE flagged OR seq % 199 = 0""",
        """INSERT INTO verdicts (image, number, reviewed_at, reviewer, label, picked_by, revision)
        SELECT image, 1, received_at, 'token:a', label, 'flag', 1
        FROM cases JOIN images ON seq = image WHERE verdict = 1""",
        f"""INSERT INTO daily_counts (day, site, device, pool, hint, label, images)
        SELECT {day}, site, device, COALESCE(pool, 'passed'), COALESCE(hint, ''),
            COALESCE(label, ''), COUNT(*)
        FROM (SELECT seq AS n, site, device FROM images) AS i LEFT JOIN cases ON image = n
        GROUP BY 1, 2, 3, 4, 5, 6""",
    ):
        tx.connection.connection.cursor().execute(statement)
    if tx.connection.dialect.name == "postgresql":  # as its autovacuum would
        tx.connection.exec_driver_sql("ANALYZE")


def first_page(tx: Transaction, filters: WorklistFilters) -> None:
    worklist.entries(tx, worklist.page(tx, filters, None, 48)[0], notes=True)
    worklist.waiting(tx, filters)


def measure(database: Database) -> dict[str, float]:
    tasks = {name: partial(first_page, filters=filters) for name, filters in LISTS.items()}
    for name, since in OVERVIEWS.items():
        tasks[name] = partial(overview.overview, by="device", since=since, until=None, equal={})
    clock = time.process_time if database.file else time.perf_counter
    with database.read() as tx:
        for name, filters in LISTS.items():
            assert bool(worklist.page(tx, filters, None, 1)[0]) != name.endswith("(none)"), name
        return {
            name: min(timeit.repeat(partial(task, tx), timer=clock, number=1, repeat=7))
            for name, task in tasks.items()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=4_000_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    sizes, databases = (40_000, options.images), []
    with ExitStack() as stack:
        server = stack.enter_context(PostgreSQL()) if options.postgresql else None
        for count in sizes:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings = Settings(data_dir=folder, database_url=server and server.new_database())
            databases.append(database := stack.enter_context(closing(Database(settings))))
            migrate(database)
            with database.write() as tx:
                fill(tx, count)
        small, large = map(measure, databases)
    print(f"{'':38}{sizes[0]:>11,}{sizes[1]:>11,}  ratio")
    for name, few in small.items():
        print(f"{name:38}{1000 * few:8.0f} ms{1000 * large[name]:8.0f} ms{large[name] / few:7.1f}")


if __name__ == "__main__":
    main()
