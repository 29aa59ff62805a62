"""Scoring again, erasing, the audit log, and the routes of the outbox."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasures
from mammoqc_service.rest import deliveries
from mammoqc_service.rest.common import (
    PRINTABLE,
    Admin,
    Components,
    Cursor,
    ImageName,
    Limit,
    Responses,
    Service,
    StudyUid,
    find,
    problems,
)
from mammoqc_service.store import audit, images, schema, workers
from mammoqc_service.store.audit import Actor, AuditEntry
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority

router = APIRouter(prefix="/v1", tags=["admin"], responses=problems(401, 403, 422, 503))
router.include_router(deliveries.router)
_IMAGE = schema.images.c
_SCRUB_SECONDS = 5


class Queued(BaseModel):
    queued: int


class Erased(BaseModel):
    erased: int = Field(description="How many images")


class AuditPage(BaseModel):
    items: list[AuditEntry]
    next_cursor: str | None


_LATER: Responses = {
    202: {"model": Erased, "description": "The spool is away or a backup runs: the rest goes later"}
}


@router.post("/images/{id}/rescore", status_code=202, responses=problems(404, 409))
def rescore_image(service: Service, actor: Admin, id: ImageName) -> Queued:
    """Score a kept image again, whatever its status. Its earlier results stay."""
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        queued = images.requeue(tx, _IMAGE.seq == seq, Priority.LIVE)
        if not queued and not images.is_pending(tx, seq):
            raise HTTPException(409, "The image's file is no longer kept.")
        audit.record(tx, actor, "rescore", [image_id])
    service.intake.wake_workers()
    return Queued(queued=len(queued))


@router.post("/retry", status_code=202)
def retry_failed(service: Service, actor: Admin) -> Queued:
    """Try every kept image again that failed, or whose last rescoring did."""
    rescoring = (_IMAGE.status == "scored") & _IMAGE.reason_code.is_not(None)
    return _requeue_all(service, actor, (_IMAGE.status == "failed") | rescoring)


@router.post("/rescore", status_code=202, responses=problems(409))
def rescore_kept(service: Service, actor: Admin) -> Queued:
    """Have the workers' model score every kept image that another model scored."""
    with service.database.read() as tx:
        model = workers.model_in_use(tx)
    if model is None:
        raise HTTPException(409, "No worker is running, or they do not all have the same model.")
    return _requeue_all(service, actor, (_IMAGE.status == "scored") & (_IMAGE.model != model))


@router.delete("/images/{id}", responses={**_LATER, **problems(404, 409)})
def erase_image(service: Service, actor: Admin, id: ImageName, response: Response) -> Erased:
    """Delete all that is kept of an image, with its verdicts and unsent deliveries."""
    return _erase(service, actor, response, lambda tx: [find(tx, id)[0]])


@router.delete("/studies/{study_instance_uid}", responses={**_LATER, **problems(404)})
def erase_study(
    service: Service, actor: Admin, study_instance_uid: StudyUid, response: Response
) -> Erased:
    """Delete all that is kept of a study, also of images that wait."""
    return _erase(
        service, actor, response, lambda tx: images.numbers_of_study(tx, study_instance_uid)
    )


@router.get("/audit")
def read_audit(
    service: Service,
    actor: Admin,
    image_id: Annotated[str | None, Query(max_length=64, pattern=PRINTABLE)] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> AuditPage:
    """Who read or changed what, newest first."""
    with service.database.write() as tx:
        found = audit.entries(tx, image_id, int(cursor) if cursor else None, limit + 1)
        audit.record(tx, actor, "read_audit")
    more = len(found) > limit
    return AuditPage(items=found[:limit], next_cursor=str(found[limit - 1].seq) if more else None)


def _requeue_all(service: Components, actor: Actor, which: sa.ColumnElement[bool]) -> Queued:
    count = last = 0
    while True:
        with service.database.write() as tx:
            queued = images.requeue(tx, which & (_IMAGE.seq > last), Priority.RESCORE, 200)
            if not queued:
                return Queued(queued=count)
            audit.record(tx, actor, "rescore", list(queued.values()))
        count, last = count + len(queued), max(queued)
        service.intake.wake_workers()


def _erase(
    service: Components,
    actor: Actor,
    response: Response,
    which: Callable[[Transaction], Sequence[int]],
) -> Erased:
    with service.database.write() as tx:
        if not (ids := erasures.begin(tx, which(tx), actor)):
            raise HTTPException(404, "There is no such study.")
    response.status_code = 202  # upkeep does what cannot be done now
    with suppress(Unavailable):
        if erasures.finish(service.storage, _SCRUB_SECONDS):
            response.status_code = 200
    return Erased(erased=len(ids))
