"""Rewriting the tables that hold patients' names, which are kept small for this.

PostgreSQL leaves deleted rows in its files, also after VACUUM. A truncated table gets new files.
"""

import time

import sqlalchemy as sa

from mammoqc_service.errors import Unavailable
from mammoqc_service.store.database import Database
from mammoqc_service.store.schema import HOLDS_NAMES, metadata


def rewrite(database: Database, seconds: float) -> bool:
    """False if a reader, such as a backup, held the tables for all of `seconds`."""
    deadline = time.monotonic() + seconds
    while not (database.file or _rewrite(database)):  # SQLite overwrites what it deletes
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.5)
    return True


def _rewrite(database: Database) -> bool:
    tables = [table for table in metadata.tables.values() if table.info == HOLDS_NAMES]
    names = ", ".join(table.name for table in tables)
    try:
        with database.write() as tx:
            tx.connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")  # all writers wait
            tx.connection.exec_driver_sql(f"LOCK TABLE {names}")
            rows = {table: tx.run(sa.select(table)).mappings().all() for table in tables}
            tx.connection.exec_driver_sql(f"TRUNCATE {names}")
            for table in filter(rows.get, tables):
                tx.run(sa.insert(table), rows[table])
    except Unavailable:
        return False
    return True
