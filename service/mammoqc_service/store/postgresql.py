"""Connections to PostgreSQL. They keep no state between transactions, which suits a pooler."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa

from mammoqc_service.errors import Unavailable

_DEFAULTS = {  # a parameter of the URL takes the place of its default
    "application_name": "mammoqc",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
_PING_SECONDS = 5
_ANSWER_SECONDS = 40  # longer than the wait for a lock
# For this transaction, unless the server or the URL's options have set the limit already.
_SET_LIMIT = "set_config('{0}', coalesce(nullif(current_setting('{0}'), '0'), '{1}'), true)"
_LOCK_LIMIT = _SET_LIMIT.format("lock_timeout", "30s")
_IDLE_LIMIT = _SET_LIMIT.format("idle_in_transaction_session_timeout", "20s")  # for a frozen role
_READ_ONLY = "current_setting('transaction_read_only')"
_LOCK = "SELECT pg_advisory_xact_lock({})"
_SHARED_LOCK = "SELECT pg_advisory_xact_lock_shared({})"
_WRITE_LOCK = int.from_bytes(b"mammoqc")


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that is frozen. TCP does not, because the server's kernel answers."""

    answer_seconds: float | None = _PING_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.answer_seconds)
        except psycopg.errors._WaitTimeout:
            self.pgconn.finish()
            raise psycopg.errors.ConnectionTimeout("the server does not answer") from None


def create_engine(url: sa.URL, **options: Any) -> sa.Engine:
    defaults = {name: value for name, value in _DEFAULTS.items() if name not in url.query}
    arguments = {**defaults, "prepare_threshold": None}
    engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, **options)
    sa.event.listen(engine, "do_connect", _connect)
    return engine


@contextmanager
def begun(connection: sa.Connection, locks: str, *, slow: bool) -> Iterator[None]:
    """Set a transaction's time limits and take a writer's `locks`, in one exchange.

    A `slow` transaction, such as a migration, may take any time.
    """
    driver = connection.connection.driver_connection
    assert isinstance(driver, _Connection)
    driver.answer_seconds = None if slow else _ANSWER_SECONDS
    try:
        if locks or not slow:
            first = _READ_ONLY if slow else f"{_READ_ONLY}, {_LOCK_LIMIT}, {_IDLE_LIMIT}"
            read_only = connection.exec_driver_sql(f"SELECT {first}; {locks}").scalar() == "on"
            if read_only and locks:
                connection.invalidate()  # after a failover, a new one may reach the new primary
                raise Unavailable("database", "the database is read-only")
        yield
        connection.commit()  # within the same limit
    finally:
        driver.answer_seconds = _PING_SECONDS


def write_locks(keys: Collection[str] | None) -> str:
    """The statements that take them, always in one order. Without `keys`, the writer is alone."""
    if keys is None:
        return _LOCK.format(_WRITE_LOCK)
    numbers = sorted(set(map(_lock_number, keys)))
    return ";".join([_SHARED_LOCK.format(_WRITE_LOCK), *map(_LOCK.format, numbers)])


def take_lock(connection: sa.Connection, key: str) -> None:
    connection.exec_driver_sql(_LOCK.format(_lock_number(key)))


def _lock_number(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=7).digest())


def _connect(
    _dialect: object, _record: object, args: list[Any], named: dict[str, Any]
) -> _Connection:
    return _Connection.connect(*args, **named)
