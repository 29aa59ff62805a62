"""The room page: a device's current study, and the reasons that a radiographer gives there."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from mammoqc.advice.base import NoRepeatReason, RepeatReason
from mammoqc_service.rest.common import (
    PRINTABLE,
    Components,
    Service,
    StudyUid,
    Text,
    allowed,
    find,
    problems,
)
from mammoqc_service.room import arrivals, screen
from mammoqc_service.room.arrivals import Room
from mammoqc_service.room.screen import Screen
from mammoqc_service.store import audit, images, locks
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies import decisions
from mammoqc_service.studies.progress import progress_of

router = APIRouter(prefix="/v1", tags=["room"], responses=problems(401, 403, 422, 503))

Radiographer = Annotated[Actor, allowed("room", "review")]
ImageId = Annotated[str, Path(max_length=256, pattern=PRINTABLE)]

# Scoring takes longer than the first, so a result is noticed within the second.
_IDLE_POLL_SECONDS, _SCORING_POLL_SECONDS = 0.2, 0.03


class WhyRepeated(BaseModel, extra="forbid"):
    reason: RepeatReason | None = Field(description="Null takes it back")


class WhyNotRepeated(BaseModel, extra="forbid"):
    view: str = Field(max_length=64, description="As the advice names it")
    image: str | None = Field(max_length=256, description="Its id; null for a missing view")
    reason: NoRepeatReason | None = Field(description="Null takes it back")


@router.get("/rooms")
def list_rooms(service: Service, _: Radiographer) -> list[Room]:
    """The devices that have sent live images, with their sites."""
    with service.database.read() as tx:
        return arrivals.rooms(tx)


@router.get("/room", response_model=Screen, responses={204: {"description": "No change"}})
async def get_room(
    request: Request,
    service: Service,
    actor: Radiographer,
    device: Annotated[str, Query(max_length=256, pattern=PRINTABLE)],
    site: Text = None,
    seen: Annotated[str | None, Query(max_length=64, description="The last `version`")] = None,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait for a change")] = 0,
) -> Screen | Response:
    """The study that a device is taking now."""
    room, settings = Room(device=device, site=site), service.storage.settings

    def version() -> screen.Version:
        with service.database.read() as tx:
            return screen.version(tx, room, settings)

    started = time.monotonic()
    while seen and (now := await run_in_threadpool(version)).value == seen:
        waited = time.monotonic() - started
        if waited >= wait or service.stop.is_set() or await request.is_disconnected():
            return Response(status_code=204)
        quick = now.scoring and waited < 2
        await asyncio.sleep(_SCORING_POLL_SECONDS if quick else _IDLE_POLL_SECONDS)
    return await run_in_threadpool(_read, service, actor, room)


def _read(service: Components, actor: Actor, room: Room) -> Screen:
    with service.database.read() as tx:
        found = screen.screen(tx, room, service.storage.settings)
    if found.study:
        with service.database.write_concurrently() as tx:
            audit.record(tx, actor, "read", [v.image for v in found.study.views if v.image])
    return found


@router.get(
    "/room/previews/{id}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **problems(404, 409)},
)
def get_room_preview(service: Service, actor: Radiographer, id: ImageId) -> Response:
    """The preview of an image whose study is on a room page."""
    with service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        _require_access(tx, service, actor, images.row(tx, seq).study_instance_uid)
        if (picture := images.picture(tx, seq, "preview")) is None:
            raise HTTPException(404, "The image was not scored, or its preview has expired.")
        audit.record(tx, actor, "view", [image_id])
    return Response(picture, media_type="image/jpeg")


@router.delete("/room/studies/{study_instance_uid}", status_code=204)
def clear_room(service: Service, _: Radiographer, study_instance_uid: StudyUid) -> None:
    """Take a study off its room page, until it gets another image. Nothing is deleted."""
    with service.database.write_concurrently(locks.ARRIVALS) as tx:
        arrivals.clear(tx, study_instance_uid)


@router.put(
    "/studies/{study_instance_uid}/repeats/{id}", status_code=204, responses=problems(400, 404, 409)
)
def say_why_repeated(
    service: Service,
    actor: Radiographer,
    study_instance_uid: StudyUid,
    id: ImageId,
    body: WhyRepeated,
) -> None:
    """Record why this image's view was taken again."""
    with service.database.write_concurrently(locks.study(study_instance_uid)) as tx:
        _require_access(tx, service, actor, study_instance_uid)
        seq, image_id = find(tx, id)
        progress = progress_of(tx, study_instance_uid, service.storage.settings.site_rules)
        if all(repeat.image != image_id for repeat in progress.repeats):
            raise HTTPException(409, "This study has no repeat of that image.")
        decisions.set_repeat_reason(tx, images.row(tx, seq), body.reason)
        audit.record(tx, actor, "give_reason", [image_id])


@router.put(
    "/studies/{study_instance_uid}/not-repeated", status_code=204, responses=problems(400, 404, 409)
)
def say_why_not_repeated(
    service: Service, actor: Radiographer, study_instance_uid: StudyUid, body: WhyNotRepeated
) -> None:
    """Record why a faulty view is not taken again, or a missing one is not taken at all."""
    with service.database.write_concurrently(locks.study(study_instance_uid)) as tx:
        _require_access(tx, service, actor, study_instance_uid)
        progress = progress_of(tx, study_instance_uid, service.storage.settings.site_rules)
        open_views = {
            (view.name, view.take.result.id if view.take else None)
            for view in progress.views
            if view.state in ("repeat", "missing") or view.no_repeat_reason
        }
        if (body.view, body.image) not in open_views:
            raise HTTPException(409, "This view is neither faulty nor missing now.")
        if body.image:
            decisions.set_no_repeat_reason(tx, images.row(tx, find(tx, body.image)[0]), body.reason)
        else:
            decisions.set_missing_reason(tx, study_instance_uid, body.view, body.reason)
        audit.record(tx, actor, "give_reason", [body.image or str(progress.takes[0].result.id)])


def _require_access(tx: Transaction, service: Components, actor: Actor, uid: str | None) -> None:
    """A tablet's token reaches only the studies that are on a room page now."""
    seconds = service.storage.settings.room_clear_seconds
    if "review" not in actor.scopes and not (uid and arrivals.is_shown(tx, uid, seconds)):
        raise HTTPException(409, "This study is no longer on a room page.")
