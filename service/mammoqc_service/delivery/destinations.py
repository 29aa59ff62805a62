"""A destination's state. One process at a time sends there, under a lease."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc_service.delivery.tables import destinations
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock
from mammoqc_service.store.database import Transaction

_PAUSED = "paused"  # a lease that only an administrator ends
_PAUSED_UNTIL = datetime(9000, 1, 1, tzinfo=UTC)
PAUSE_REASON = (
    "deliveries are paused after a restore. Once the PACS has sent its images again, "
    "POST /v1/deliveries/retry"
)


class DestinationRow(BaseModel):
    name: str
    lease: str | None
    due_at: datetime
    failures: int
    error: str | None
    delivered_at: datetime | None


def register(tx: Transaction, name: str) -> None:
    new = {"name": name, "due_at": tx.now, "failures": 0}
    tx.run(tx.upsert(destinations).on_conflict_do_nothing(), new)


def get(tx: Transaction, name: str) -> DestinationRow:
    [found] = tx.rows(DestinationRow, sa.select(destinations).filter_by(name=name))
    return found


def every(tx: Transaction) -> dict[str, DestinationRow]:
    return {row.name: row for row in tx.rows(DestinationRow, sa.select(destinations))}


def take_lease(tx: Transaction, name: str, lease: str, seconds: float) -> bool:
    """Take the lease or renew it. False while another holds it, or during a backoff."""
    free = (destinations.c.due_at <= tx.now) | (destinations.c.lease == lease)
    mine = sa.update(destinations).where(destinations.c.name == name, free)
    return tx.run(mine.values(lease=lease, due_at=tx.now + timedelta(0, seconds))).rowcount == 1


def release(tx: Transaction, name: str, lease: str, backoff_seconds: float = 0) -> None:
    mine = sa.update(destinations).filter_by(name=name, lease=lease)
    tx.run(mine.values(lease=None, due_at=tx.now + timedelta(seconds=backoff_seconds)))


def note(tx: Transaction, name: str, **columns: object) -> None:
    tx.run(sa.update(destinations).where(destinations.c.name == name).values(**columns))


def end_backoff(tx: Transaction, name: str | None) -> None:
    """Of one destination, or of all."""
    free = sa.update(destinations).where(destinations.c.lease.is_(None))
    tx.run((free.filter_by(name=name) if name else free).values(due_at=tx.now))


def resume(tx: Transaction, name: str | None) -> None:
    """End the pause of one destination, or of all."""
    paused = sa.update(destinations).filter_by(lease=_PAUSED)
    paused = paused.filter_by(name=name) if name else paused
    tx.run(paused.values(lease=None, due_at=tx.now, error=None))


def pause_all(tx: Transaction, names: Iterable[str]) -> None:
    for name in names:
        register(tx, name)
    tx.run(sa.update(destinations).values(lease=_PAUSED, due_at=_PAUSED_UNTIL, error=PAUSE_REASON))


def are_paused(tx: Transaction, name: str | None = None) -> bool:
    """Whether this destination is, or without a name whether any is."""
    return any(row.lease == _PAUSED and name in (None, row.name) for row in every(tx).values())


def redate(tx: Transaction, settings: Settings) -> int:
    due_at = destinations.c.due_at
    lease_seconds = settings.delivery_timeout_seconds + settings.lease_seconds
    return (
        clock.pull_back(tx, due_at, lease_seconds, destinations.c.lease != _PAUSED)
        + clock.pull_back(
            tx, due_at, settings.delivery_max_wait_seconds, destinations.c.lease.is_(None)
        )
        + clock.pull_back(tx, destinations.c.delivered_at)
    )
