"""A backup is one SQLite file, whichever database it is of. So it needs no other program."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic.runtime.migration import MigrationContext

from mammoqc.errors import MammoqcError
from mammoqc_service.spool.folder import sync
from mammoqc_service.store.database import STEP, Database, Transaction
from mammoqc_service.store.migrations import migrate
from mammoqc_service.store.schema import Moment

_QUIET = timedelta(seconds=7)  # every role uses the database more often than this


def write(database: Database, file: Path) -> None:
    """Copy the database as it is at one moment, at its own schema. The service may be running."""
    with _snapshot(database) as tx:
        if not (revision := MigrationContext.configure(tx.connection).get_current_revision()):
            raise MammoqcError("this database holds nothing of mammoqc's.")
        if database.file:
            tx.connection.exec_driver_sql("VACUUM INTO ?", (str(file),))
        else:
            with open_file(file) as copy:
                migrate(copy, revision)
                _copy_rows(tx, copy, names_from=copy)
    sync(file)


@contextmanager
def open_file(file: Path) -> Iterator[Database]:
    try:
        with closing(Database(file)) as database:
            yield database
    finally:
        file.with_suffix(".lock").unlink(missing_ok=True)


def check(file: Path) -> None:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(file)) as connection:
        versioned = connection.execute("SELECT * FROM alembic_version").fetchall()
        if versioned and connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
            return
    raise MammoqcError("this is not a whole backup of mammoqc. Nothing was changed.")


def install(file: Path, database: Database) -> None:
    """Put a backup of today's schema in the database's place, all or nothing. It uses up `file`."""
    if not database.file:
        migrate(database)
        with open_file(file) as source, source.read() as tx:
            _copy_rows(tx, database, names_from=source)
        return
    database.close()
    for suffix in ("-wal", "-shm"):  # those of a damaged database, which SQLite could not remove
        Path(f"{database.file}{suffix}").unlink(missing_ok=True)
    sync(file)
    file.replace(database.file)
    sync(database.file.parent)


def in_use(database: Database) -> bool:
    """Whether a role has the database open. This process must not have it open."""
    if database.file:
        return database.file.exists() and _file_in_use(database.file)
    others = sa.text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND application_name = current_setting('application_name') "
        "AND pid <> pg_backend_pid() "
        "AND (state <> 'idle' OR state_change > clock_timestamp() - :quiet)"
    ).bindparams(quiet=_QUIET)
    for wait in (_QUIET.total_seconds(), 0):  # a pooler keeps the connections of stopped roles
        with database.read() as tx:
            if not tx.scalar(others):
                return False
        time.sleep(wait)
    return True


@contextmanager
def _snapshot(database: Database) -> Iterator[Transaction]:
    with database.read() as tx:
        quote = tx.connection.dialect.identifier_preparer.quote
        names = ", ".join(map(quote, sa.inspect(tx.connection).get_table_names()))
    with database.read(slow=True) as tx:
        if names and not database.file:
            tx.connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            # Or a table that is rewritten meanwhile would look empty.
            tx.connection.exec_driver_sql(f"LOCK TABLE {names} IN ACCESS SHARE MODE")
        yield tx


def _file_in_use(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file, timeout=1, isolation_level=None)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def _copy_rows(source: Transaction, target: Database, *, names_from: Database) -> None:
    """Replace all the target's rows in one transaction. Both have the same schema."""
    with names_from.read() as tx:
        names = set(sa.inspect(tx.connection).get_table_names()) - {"alembic_version"}
    with target.write(slow=True) as tx:
        tables = _reflect(tx if not target.file else source, names)
        if target.file:
            tx.connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
            for table in reversed(tables):
                tx.run(sa.delete(table))
        else:
            tx.connection.exec_driver_sql(f"TRUNCATE {', '.join(table.name for table in tables)}")
        for table in tables:
            # Rows that refer to their own table come last.
            own = [key.parent.is_not(None) for key in table.foreign_keys if key.references(table)]
            query = sa.select(table).order_by(*own).execution_options(yield_per=STEP)
            for rows in source.run(query).mappings().partitions():
                tx.run(sa.insert(table), rows)
            if not target.file and (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                tx.run(sa.select(sa.func.setval(sequence, sa.func.max(serial))))


def _reflect(postgresql: Transaction, names: set[str]) -> list[sa.Table]:
    """The tables in the order of their references, with types that suit both databases."""
    metadata = sa.MetaData()

    @sa.event.listens_for(metadata, "column_reflect")
    def use_common_type(_inspector: object, _table: object, column: dict[str, Any]) -> None:
        kind = column["type"].as_generic()
        if isinstance(kind, sa.DateTime):
            kind = Moment()
        column["type"] = sa.JSON(none_as_null=True) if isinstance(kind, sa.JSON) else kind

    metadata.reflect(postgresql.connection, only=sorted(names))
    return metadata.sorted_tables
