"""Queueing a scored image for drift, in the transaction that writes its result."""

import numpy as np
import sqlalchemy as sa

from mammoqc.calibration.profile import signals
from mammoqc_service.drift.tables import samples
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Job, Priority
from mammoqc_service.store.schema import images


def add(tx: Transaction, job: Job, levels: bytes | None, features: bytes | None) -> None:
    """A backfill, a rescoring or a second copy says nothing of how the device is today."""
    if job.priority >= Priority.BULK or not (levels and features):
        return
    found = signals(np.frombuffer(levels, "<f4"), np.frombuffer(features, "<f4"))
    vectors = [sa.literal(vector.astype("<f4").tobytes()) for vector in found.values()]
    row = sa.select(images.c.seq, images.c.model, images.c.score, *vectors)
    first = row.filter_by(seq=job.image, revision=1, status="scored", same_as=None, backfill=False)
    insert = tx.upsert(samples).from_select(["image", "model", "score", *found], first)
    tx.run(insert.on_conflict_do_nothing())
