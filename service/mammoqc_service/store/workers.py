"""The workers that are making progress, their models, and the devices those are calibrated for."""

from collections import Counter
from datetime import timedelta

import sqlalchemy as sa
from pydantic import TypeAdapter

from mammoqc.calibration.scoring import Calibration, Device
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import metadata, workers

# The device profiles of the workers' bundles, for the processes that load no model.
calibrations = sa.Table(
    "calibrations",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("flag_share", sa.Double, nullable=False),
    sa.Column("devices", sa.Text, nullable=False),  # Calibration.devices, as JSON
)
_DEVICES = TypeAdapter(dict[str, Device])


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


def publish(tx: Transaction, model: str, calibration: Calibration) -> None:
    devices = _DEVICES.dump_json(calibration.devices).decode()
    row = {"model": model, "flag_share": calibration.flag_share, "devices": devices}
    tx.run(tx.upsert(calibrations).on_conflict_do_nothing(), row)


def calibrated_devices(tx: Transaction, model: str) -> dict[str, Device]:
    stored = tx.scalar(sa.select(calibrations.c.devices).filter_by(model=model))
    return _DEVICES.validate_json(stored or "{}")


def flag_share(tx: Transaction) -> float | None:
    """Of ordinary images, by the most lenient of the models in use."""
    models = sa.select(workers.c.model).where(workers.c.alive_until >= tx.now)
    most = sa.select(sa.func.max(calibrations.c.flag_share)).where(calibrations.c.model.in_(models))
    share: float | None = tx.scalar(most)
    return share
