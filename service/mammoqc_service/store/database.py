"""Transactions on SQLite or PostgreSQL.

`write` runs alone, so a check followed by an insert cannot race and nothing can deadlock. On
PostgreSQL, `write_concurrently` lets the work on different studies run at the same time. The module
`locks` has its rules.
"""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import exc
from sqlalchemy.dialects import postgresql, sqlite

from mammoqc.errors import MammoqcError
from mammoqc_service.errors import Unavailable
from mammoqc_service.settings import Settings

RowType = TypeVar("RowType", bound=BaseModel)
Item = TypeVar("Item")

STEP = 200  # the most rows that bulk work changes in one transaction, which blocks other writers
TRUSTED_TIME = "trusted_time"  # a row of `properties`
_STORED_TIME = f"SELECT value FROM properties WHERE name = '{TRUSTED_TIME}'"
_SQLITE_BUSY_SECONDS = 30
_SQLITE = {"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None}
_ENGINE: dict[str, Any] = {"pool_size": 4, "max_overflow": 4, "hide_parameters": True}


@dataclass
class Transaction:
    connection: sa.Connection
    take_lock: Callable[[str], None] | None = None  # only if others write at the same time
    _deferred: list[tuple[Callable[..., None], object]] = field(default_factory=list)

    @property
    def now(self) -> datetime:
        """The clock's time, but never before the trusted time. `store.clock` explains the two."""
        return max(self._times)

    @property
    def clock(self) -> datetime:
        """The database's clock, so that machines need not agree on the time."""
        return self._times[0]

    @property
    def trusted_time(self) -> datetime:
        return self._times[1]

    @cached_property
    def _times(self) -> tuple[datetime, datetime]:
        clock, stored = read_clock(self.connection)
        return clock, datetime.fromisoformat(stored) if stored else clock

    def forget_time(self) -> None:
        vars(self).pop("_times", None)

    def lock(self, key: str) -> None:
        """Take one more lock, until the transaction ends. See `locks` for the order."""
        if self.take_lock:
            self.take_lock(key)

    def defer(self, save: Callable[["Transaction", Sequence[Item]], None], item: Item) -> None:
        """Just before the commit, `save` is called once with all its items."""
        self._deferred.append((save, item))

    def save_deferred(self) -> None:
        for save in dict.fromkeys(save for save, _ in self._deferred):
            save(self, [item for its, item in self._deferred if its is save])

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """An error undoes the block, with what it has deferred."""
        count = len(self._deferred)
        try:
            with self.connection.begin_nested():
                yield
        except BaseException:
            del self._deferred[count:]
            raise

    def run(self, statement: sa.Executable, values: Any = None) -> sa.CursorResult[Any]:
        return self.connection.execute(statement, values)

    def rows(self, kind: type[RowType], query: sa.Executable, values: Any = None) -> list[RowType]:
        """Each row as a `kind`, whose fields are filled from the columns of the same names."""
        return [kind.model_validate(row) for row in self.run(query, values).mappings().all()]

    def row(self, kind: type[RowType], query: sa.Executable) -> RowType | None:
        return next(iter(self.rows(kind, query)), None)

    def scalar(self, statement: sa.Executable) -> Any:
        return self.connection.scalar(statement)

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        on_sqlite = self.connection.dialect.name == "sqlite"
        return sqlite.insert(table) if on_sqlite else postgresql.insert(table)


class Database:
    def __init__(self, place: Settings | Path) -> None:
        """The service's database, or a SQLite file such as a backup."""
        url = _file_url(place) if isinstance(place, Path) else _url(place)
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self._turn = threading.Lock()  # faster between threads than SQLite's own retries
        if self.file:
            self._engine = sa.create_engine(url, connect_args=_SQLITE, **_ENGINE)
            sa.event.listen(self._engine, "connect", _configure_sqlite)
        else:
            from mammoqc_service.store import postgresql as server  # psycopg is optional

            self._server, self._engine = server, server.create_engine(url, **_ENGINE)

    def read(self, *, slow: bool = False) -> AbstractContextManager[Transaction]:
        """PostgreSQL is taken for frozen if a statement takes too long, unless it is `slow`."""
        return self._transaction(slow=slow)

    @contextmanager
    def snapshot(self, *, slow: bool = False) -> Iterator[Transaction]:
        """As `read`, but all its queries see the database as it was at one moment."""
        with self._transaction(slow=slow, snapshot=True) as tx:
            yield tx

    def write(self, *, slow: bool = False) -> AbstractContextManager[Transaction]:
        """Durable once the block has ended. After an error it may or may not have been written."""
        return self._writing(None, slow=slow)

    def write_concurrently(self, *keys: str) -> AbstractContextManager[Transaction]:
        """As `write`, but beside other such transactions that have none of these `keys`."""
        return self._writing(keys, slow=False)

    @contextmanager
    def _writing(self, keys: Collection[str] | None, *, slow: bool) -> Iterator[Transaction]:
        locks = "" if self.file else self._server.write_locks(keys)
        with self._turn if self.file else nullcontext(), self._transaction(locks, slow=slow) as tx:
            if self.file:
                tx.connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif keys is not None:
                tx.take_lock = partial(self._server.take_lock, tx.connection)
            yield tx
            tx.save_deferred()

    @contextmanager
    def _transaction(
        self, locks: str = "", *, slow: bool, snapshot: bool = False
    ) -> Iterator[Transaction]:
        engine = self._engine
        if snapshot and not self.file:
            engine = engine.execution_options(isolation_level="REPEATABLE READ")
        try:
            with (
                engine.begin() as connection,
                nullcontext() if self.file else self._server.begun(connection, locks, slow=slow),
            ):
                if snapshot and self.file:
                    connection.exec_driver_sql("BEGIN")
                yield Transaction(connection)
        except (
            exc.OperationalError,
            exc.InterfaceError,
            exc.InternalError,
            exc.TimeoutError,
        ) as error:
            cause = getattr(error, "orig", error)
            name = getattr(cause, "sqlite_errorname", type(cause).__name__)
            raise Unavailable("database", f"the database is unavailable ({name})") from error

    def starting(self) -> AbstractContextManager[object]:
        """Processes that put a new SQLite file into WAL mode at once fail instead of waiting."""
        return _locked(self.file.with_suffix(".lock")) if self.file else nullcontext()

    def scrub(self, seconds: float = 0) -> bool:
        """Drop SQLite's last copies of deleted rows. False while a reader still needs them."""
        deadline = time.monotonic() + seconds
        while self.file and not self._checkpoint():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        return True

    def _checkpoint(self) -> bool:
        with self._turn, self.read() as tx:
            run = tx.connection.exec_driver_sql
            run("PRAGMA busy_timeout=0")  # SQLite would shut out every writer while it waited
            try:
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                run(f"PRAGMA busy_timeout={1000 * _SQLITE_BUSY_SECONDS}")

    def close(self) -> None:
        self._engine.dispose()


def read_clock(connection: sa.Connection) -> tuple[datetime, str | None]:
    """The clock's time and the stored trusted time, in one query."""
    if connection.dialect.name == "sqlite":
        stored = connection.exec_driver_sql(_STORED_TIME).scalar()
        return datetime.now(UTC), stored
    clock, stored = connection.exec_driver_sql(f"SELECT clock_timestamp(), ({_STORED_TIME})").one()
    return clock.astimezone(UTC), stored


def _file_url(file: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(file.resolve()))


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return _file_url(settings.data_dir / "mammoqc.db")
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise MammoqcError("bad setting. MAMMOQC_DATABASE_URL: not a database URL") from None
    if url.drivername != "sqlite":
        return url.set(drivername="postgresql+psycopg")
    if url.database in (None, "", ":memory:"):
        raise MammoqcError("bad setting. MAMMOQC_DATABASE_URL: SQLite needs a file")
    return url


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
