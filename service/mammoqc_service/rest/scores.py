"""The detectors' raw values, from which a model can be calibrated once the images are gone."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter
from pydantic import BaseModel, Field

from mammoqc.result import Result
from mammoqc_service.rest.common import Cursor, Limit, Reader, Service, problems
from mammoqc_service.review.tables import Label, cases
from mammoqc_service.store import audit
from mammoqc_service.store.schema import images, results

router = APIRouter(prefix="/v1", tags=["scores"], responses=problems(401, 403, 422, 503))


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


class ScoresPage(BaseModel):
    items: list[Scores]
    next_cursor: str | None


@router.get("/scores")
def list_scores(
    service: Service, actor: Reader, cursor: Cursor = None, limit: Limit = 100
) -> ScoresPage:
    """The latest raw values of scored images, newest first. `mammoqc calibrate` reads them."""
    latest = (results.c.image == images.c.seq) & (results.c.revision == images.c.revision)
    query = (
        sa.select(images, results.c.body, cases.c.label)
        .join_from(images, results, latest)
        .outerjoin(cases, cases.c.image == images.c.seq)
        .where(images.c.status == "scored", images.c.same_as.is_(None))
        .order_by(images.c.seq.desc())
    )
    if cursor:
        query = query.where(images.c.seq < int(cursor))
    with service.database.read() as tx:
        rows = tx.run(query.limit(limit + 1)).all()
    items = [_scores(row) for row in rows[:limit]]
    with service.database.write() as tx:
        audit.record(tx, actor, "list", [item.id for item in items])
    return ScoresPage(items=items, next_cursor=str(rows[-2].seq) if rows[limit:] else None)


def _scores(row: sa.Row[Any]) -> Scores:
    result = Result.model_validate_json(row.body)
    values = {
        "device": result.device,  # as the calibration names it
        "raws": {name: answer.raw for name, answer in result.detectors.items()},
    }
    return Scores.model_validate(row._asdict() | values)
