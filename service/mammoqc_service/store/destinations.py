"""A destination's state. One process at a time sends there, under a lease."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.delivery_tables import destinations


def register(tx: Transaction, name: str) -> None:
    new = {"name": name, "due_at": tx.now, "failures": 0}
    tx.run(tx.upsert(destinations).on_conflict_do_nothing(), new)


def get(tx: Transaction, name: str) -> sa.Row[Any]:
    return tx.run(sa.select(destinations).where(destinations.c.name == name)).one()


def every(tx: Transaction) -> dict[str, sa.Row[Any]]:
    return {row.name: row for row in tx.run(sa.select(destinations))}


def hold(tx: Transaction, name: str, lease: str, seconds: float) -> bool:
    """Take the lease or renew it. False while another holds it, or the destination rests."""
    free = (destinations.c.due_at <= tx.now) | (destinations.c.lease == lease)
    mine = sa.update(destinations).where(destinations.c.name == name, free)
    return tx.run(mine.values(lease=lease, due_at=tx.now + timedelta(0, seconds))).rowcount == 1


def release(tx: Transaction, name: str, lease: str, rest_seconds: float = 0) -> None:
    mine = sa.update(destinations).filter_by(name=name, lease=lease)
    tx.run(mine.values(lease=None, due_at=tx.now + timedelta(seconds=rest_seconds)))


def note(tx: Transaction, name: str, **columns: object) -> None:
    tx.run(sa.update(destinations).where(destinations.c.name == name).values(**columns))


def wake(tx: Transaction, name: str | None) -> None:
    """End the rest of one destination, or of all."""
    resting = sa.update(destinations).where(destinations.c.lease.is_(None))
    tx.run((resting.filter_by(name=name) if name else resting).values(due_at=tx.now))
