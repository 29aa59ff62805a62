"""Which workers are making progress, and with which model."""

from collections import Counter
from datetime import timedelta

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import workers


def report(tx: Transaction, id: str, model: str, provider: str, seconds: float) -> None:
    tx.run(sa.delete(workers).where((workers.c.id == id) | (workers.c.alive_until < tx.now)))
    until = tx.now + timedelta(seconds=seconds)
    row = {"id": id, "model": model, "provider": provider, "alive_until": until}
    tx.run(sa.insert(workers), row)


def leave(tx: Transaction, id: str) -> None:
    tx.run(sa.delete(workers).where(workers.c.id == id))


def alive(tx: Transaction) -> Counter[tuple[str, str]]:
    """How many there are of each model and execution provider."""
    rows = tx.run(sa.select(workers).where(workers.c.alive_until >= tx.now))
    return Counter((row.model, row.provider) for row in rows)


def model_in_use(tx: Transaction) -> str | None:
    """None while there is no worker, or they differ."""
    models = {model for model, _ in alive(tx)}
    return models.pop() if len(models) == 1 else None
