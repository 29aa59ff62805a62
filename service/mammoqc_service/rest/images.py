"""Submitting images and reading their results."""

import asyncio
import time
from contextlib import closing, suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from mammoqc.result import Category, Outcome, Status
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Incoming, Origin
from mammoqc_service.rest import upload
from mammoqc_service.rest.common import (
    Components,
    Cursor,
    ImageName,
    Limit,
    Reader,
    Reviewer,
    Service,
    Submitter,
    Text,
    Time,
    deny,
    find,
    problems,
)
from mammoqc_service.rest.dimensions import DimensionValues
from mammoqc_service.runtime import logs
from mammoqc_service.store import audit, images, jobs, operators
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.images import ImageResult, ResultFilters
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies import details

router = APIRouter(prefix="/v1", tags=["results"], responses=problems(401, 403, 422, 503))


Wait = Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the result")]
Since = Annotated[
    Time | None,
    Query(description="Received at or after this time; UTC unless it has a zone"),
]


class Page(BaseModel):
    items: list[ImageResult]
    next_cursor: str | None = Field(description="Null on the last page")


@router.post(
    "/images",
    responses={
        202: {"model": ImageResult, "description": "Queued"},
        **problems(400, 404, 408, 413),
    },
    openapi_extra=upload.BODY_SCHEMA,
)
async def submit_image(
    request: Request, response: Response, service: Service, actor: Submitter, wait: Wait = 0
) -> ImageResult:
    """Store one image. Both 200 and 202 mean that it is durable. Sending it again is harmless."""
    origin = Origin("rest", actor, Priority.AWAITED if wait else Priority.LIVE)
    try:
        with closing(await run_in_threadpool(Incoming, service.storage)) as incoming:
            await upload.receive(request, incoming, service.storage.settings)
            seq = await run_in_threadpool(service.intake.accept, incoming, origin)
    except (Unavailable, TooLarge) as error:
        cause = error.cause if isinstance(error, Unavailable) else "too_large"
        service.storage.count_refusal("rest", cause)
        logs.warning("refused", route="rest", cause=cause, error=str(error))
        raise
    await _wait(request, service, seq, wait)
    result = await run_in_threadpool(_read, service, seq, actor, audited=False)
    response.status_code = 202 if result.status == "queued" else 200
    response.headers["Location"] = f"/v1/images/{result.id}"
    return result


@router.get("/images")
def list_images(
    service: Service,
    actor: Reader,
    dimensions: DimensionValues,
    outcome: Outcome | None = None,
    flagged: bool | None = None,
    status: Status | None = None,
    category: Annotated[Category | None, Query(description="Among the hints")] = None,
    study_instance_uid: Text = None,
    accession_number: Text = None,
    since: Since = None,
    until: Annotated[Time | None, Query(description="Received before this time")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page:
    """Results, newest first. Searching by `accession_number` needs the scope `review`."""
    if accession_number and "review" not in actor.scopes:
        raise deny(service, actor, "review")
    among = details.with_accession_number(accession_number) if accession_number else None
    wanted = ResultFilters(
        outcome=outcome,
        flagged=flagged,
        status=status,
        category=category,
        study_instance_uid=study_instance_uid,
        since=since,
        until=until,
        **dimensions,
    )
    with service.database.read() as tx:
        items, last = images.page(tx, wanted, int(cursor) if cursor else None, limit, among)
        items = operators.shown_to(tx, actor, items)
    with service.database.write_concurrently() as tx:
        audit.record(tx, actor, "list", [item.id for item in items])
    return Page(items=items, next_cursor=None if last is None else str(last))


@router.get("/images/{id}", responses=problems(404, 409))
async def get_image(
    request: Request, service: Service, actor: Reader, id: ImageName, wait: Wait = 0
) -> ImageResult:
    """The latest result. Waiting for it moves the image to the head of the queue."""

    def look_up() -> int:
        with service.database.write_concurrently() if wait else service.database.read() as tx:
            seq, _ = find(tx, id)
            if wait:
                jobs.promote(tx, seq, Priority.AWAITED)
            return seq

    seq = await run_in_threadpool(look_up)
    await _wait(request, service, seq, wait)
    return await run_in_threadpool(_read, service, seq, actor, audited=True)


@router.get("/images/{id}/revisions", responses=problems(404, 409))
def list_revisions(service: Service, actor: Reader, id: ImageName) -> list[ImageResult]:
    """Every result that the image has had, oldest first, each with its model."""
    with service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        audit.record(tx, actor, "read", [image_id])
        return operators.shown_to(tx, actor, images.revisions(tx, seq))


def _picture_route(kind: Literal["preview", "heat"], media_type: str, text: str) -> None:
    content: dict[str, Any] = {"content": {media_type: {}}}

    @router.get(
        f"/images/{{id}}/{kind}",
        name=f"get_{kind}",
        description=f"{text}, over the whole frame and in the orientation of the stored image.",
        response_class=Response,
        responses={200: content, **problems(404, 409)},
    )
    def get_picture(service: Service, actor: Reviewer, id: ImageName) -> Response:
        with service.database.write_concurrently() as tx:
            seq, image_id = find(tx, id)
            if (picture := images.picture(tx, seq, kind)) is None:
                raise HTTPException(404, "The image was not scored, or its preview has expired.")
            audit.record(tx, actor, "view", [image_id])
        return Response(picture, media_type=media_type)


_picture_route("preview", "image/jpeg", "A small copy")
_picture_route("heat", "image/png", "Where the image is unusual")


def _read(service: Components, seq: int, reader: Actor, *, audited: bool) -> ImageResult:
    with service.database.write_concurrently() if audited else service.database.read() as tx:
        if (result := images.get(tx, seq)) is None:
            raise HTTPException(404, "The image was erased meanwhile.")
        if audited:
            audit.record(tx, reader, "read", [result.id])
        return operators.shown_to(tx, reader, [result])[0]


async def _wait(request: Request, service: Components, seq: int, seconds: float) -> None:
    def pending() -> bool:
        with suppress(Unavailable), service.database.read() as tx:
            return images.is_pending(tx, seq)
        return True

    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds and await run_in_threadpool(pending):
        if service.stop.is_set() or await request.is_disconnected():
            return
        await asyncio.sleep(min(0.01 + waited / 10, 0.5, seconds - waited))
