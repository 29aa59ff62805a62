"""The detectors' raw values with the latest verdicts, on which a model can be calibrated."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc.result import Result
from mammoqc_service.review.kinds import Label
from mammoqc_service.review.tables import cases
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images, results


class Scores(BaseModel):
    id: str
    sop_instance_uid: str | None
    study_instance_uid: str | None
    device: str | None
    received_at: datetime
    model: str = Field(description="The id of the bundle whose detectors gave the values")
    raws: dict[str, float | None] = Field(description="By detector; null where it does not apply")
    score: float
    label: Label | None = Field(description="The latest verdict")


class _ScoredRow(ImageRow):
    model: str
    score: float
    body: str
    label: Label | None


def page(tx: Transaction, before: int | None, limit: int) -> tuple[list[Scores], int | None]:
    """Newest first, with the number to continue `before`."""
    latest = (results.c.image == images.c.seq) & (results.c.revision == images.c.revision)
    query = (
        sa.select(images, results.c.body, cases.c.label)
        .join_from(images, results, latest)
        .outerjoin(cases, cases.c.image == images.c.seq)
        .where(images.c.status == "scored", images.c.same_as.is_(None))
        .order_by(images.c.seq.desc())
    )
    if before is not None:
        query = query.where(images.c.seq < before)
    rows = tx.rows(_ScoredRow, query.limit(limit + 1))
    return [_scores(row) for row in rows[:limit]], rows[-2].seq if rows[limit:] else None


def _scores(row: _ScoredRow) -> Scores:
    result = Result.model_validate_json(row.body)
    values = {
        "device": result.device,  # as the calibration names it
        "raws": {name: answer.raw for name, answer in result.detectors.items()},
    }
    return Scores.model_validate(dict(row) | values)
