"""Queueing a scored image for drift, in the transaction that writes its result."""

import numpy as np
import sqlalchemy as sa

from mammoqc.calibration.profile import signals
from mammoqc_service.drift.tables import samples
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Job, Priority
from mammoqc_service.store.schema import images

_FIRST_RESULT = (
    sa.select(images.c.seq.label("image"), images.c.model, images.c.score)
    .filter_by(seq=sa.bindparam("seq"), revision=1, status="scored", same_as=None, backfill=False)
    .where(~sa.exists().where(samples.c.image == images.c.seq))
)


def add(tx: Transaction, job: Job, levels: bytes | None, features: bytes | None) -> None:
    """A backfill, a rescoring or a second copy says nothing of how the device is today."""
    if job.priority >= Priority.BULK or not (levels and features):
        return
    found = signals(np.frombuffer(levels, "<f4"), np.frombuffer(features, "<f4"))
    vectors = {name: vector.astype("<f4").tobytes() for name, vector in found.items()}
    if first := tx.run(_FIRST_RESULT, {"seq": job.image}).mappings().first():
        tx.run(sa.insert(samples), {**first, **vectors})
