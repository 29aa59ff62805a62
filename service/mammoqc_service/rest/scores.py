"""The detectors' raw values, from which a model can be calibrated once the images are gone."""

from fastapi import APIRouter
from pydantic import BaseModel

from mammoqc_service.rest.common import Cursor, Limit, Reader, Service, problems
from mammoqc_service.review import scores
from mammoqc_service.review.scores import Scores
from mammoqc_service.store import audit

router = APIRouter(prefix="/v1", tags=["scores"], responses=problems(401, 403, 422, 503))


class ScoresPage(BaseModel):
    items: list[Scores]
    next_cursor: str | None


@router.get("/scores")
def list_scores(
    service: Service, actor: Reader, cursor: Cursor = None, limit: Limit = 100
) -> ScoresPage:
    """The latest raw values of scored images, newest first. `mammoqc calibrate` reads them."""
    with service.database.read() as tx:
        items, last = scores.page(tx, int(cursor) if cursor else None, limit)
    with service.database.write() as tx:
        audit.record(tx, actor, "list", [item.id for item in items])
    return ScoresPage(items=items, next_cursor=None if last is None else str(last))
