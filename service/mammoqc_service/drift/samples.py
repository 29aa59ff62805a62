"""Leaving a scored image for drift to look at, in the transaction that writes its result."""

from typing import TYPE_CHECKING

import numpy as np
import sqlalchemy as sa

from mammoqc.calibration.profile import signals
from mammoqc_service.drift.tables import samples
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Job, Priority
from mammoqc_service.store.schema import images

if TYPE_CHECKING:
    from mammoqc_service.store.results import Verdict


def add(tx: Transaction, job: Job, verdict: "Verdict") -> None:
    """A backfill, a rescoring or a second copy says nothing of how the device is today."""
    if job.priority >= Priority.BULK or not (verdict.levels and verdict.features):
        return
    found = signals(np.frombuffer(verdict.levels, "<f4"), np.frombuffer(verdict.features, "<f4"))
    vectors = [sa.literal(vector.astype("<f4").tobytes()) for vector in found.values()]
    row = sa.select(images.c.seq, images.c.model, images.c.score, *vectors)
    first = row.filter_by(seq=job.image, revision=1, status="scored", same_as=None)
    insert = tx.upsert(samples).from_select(["image", "model", "score", *found], first)
    tx.run(insert.on_conflict_do_nothing())
