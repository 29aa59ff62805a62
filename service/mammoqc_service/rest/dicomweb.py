"""DICOMweb's Store transaction, STOW-RS (PS3.18 section 10.5)."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool

from mammoqc_service.dicom.identity import Identity
from mammoqc_service.errors import TooLarge
from mammoqc_service.pipeline.intake import Origin
from mammoqc_service.rest import stow_response, upload
from mammoqc_service.rest.common import Components, Problem, Service, StudyUid, Submitter, problems
from mammoqc_service.rest.stow import Failure, Part, RequestTooLong, Store
from mammoqc_service.settings import MB
from mammoqc_service.store import jobs
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.storage import free_bytes

# A backfill runs only this far ahead of the workers, so that it cannot fill the spool.
BULK_AHEAD = 200
_BULK_WAIT_SECONDS = 10
_RETRY = {"Retry-After": "10"}

_DICOM = "application/dicom"
_MODULE: dict[str, Any] = {"content": {stow_response.JSON: {}, stow_response.XML: {}}}

router = APIRouter(
    prefix="/dicom-web",
    tags=["DICOMweb"],
    default_response_class=Response,
    responses={
        **problems(401, 403, 404, 408, 422),
        200: {"description": "Every instance is durable", **_MODULE},
        202: {"description": "Some are durable, and the body names those that failed", **_MODULE},
        400: {"description": "The body is empty, malformed or cut short", "model": Problem},
        406: {"description": "Accept allows neither JSON nor XML", "model": Problem},
        409: {"description": "None was stored, and the body says why", **_MODULE},
        413: {"description": "All were too large", "model": Problem, **_MODULE},
        415: {"description": "The body is not of DICOM files", "model": Problem},
        429: {"description": "Enough bulk images wait. Try again later.", "model": Problem},
        503: {"description": "Try again after `Retry-After` seconds", "model": Problem, **_MODULE},
    },
)
Rank = Annotated[Literal["live", "bulk"], Query(description="Bulk images are scored last")]


@router.post("/studies")
async def store_instances(
    request: Request, service: Service, actor: Submitter, priority: Rank = "live"
) -> Response:
    """Store instances of any studies. Sending them again is harmless.

    The body is `multipart/related; type="application/dicom"`, or one file as `application/dicom`.
    """
    return await _store(request, service, actor, priority, None)


@router.post("/studies/{study_instance_uid}")
async def store_study(
    request: Request,
    service: Service,
    actor: Submitter,
    study_instance_uid: StudyUid,
    priority: Rank = "live",
) -> Response:
    """The same, for one study. Instances of another fail."""
    return await _store(request, service, actor, priority, study_instance_uid)


async def _store(
    request: Request, service: Components, actor: Actor, priority: str, study: str | None
) -> Response:
    boundary = _boundary(request, service)
    if not (media_type := stow_response.negotiate(request.headers.get("accept", ""))):
        raise HTTPException(406, f"Accept {stow_response.JSON} or {stow_response.XML}.")
    origin = Origin("dicomweb", actor, Priority[priority.upper()])
    if origin.priority == Priority.BULK:
        await _wait_for_room(service)

    parts: list[Part] = []
    try:
        with closing(Store(service.intake, origin, study, boundary)) as store:
            parts = store.parts
            async for chunk in upload.chunks(request, service.storage.settings.idle_seconds):
                await run_in_threadpool(store.write, chunk)
            await run_in_threadpool(store.finish)
    except FormParserError:
        if all(part.failure for part in parts):
            raise HTTPException(400, "The body is empty, malformed or cut short.") from None
        parts.append(Part(Identity(), Failure.CANNOT_UNDERSTAND))
    except RequestTooLong:
        if boundary:  # for the parts that may have followed
            parts.append(Part(Identity(), Failure.TOO_LARGE))
    status = _status(parts)
    body = await run_in_threadpool(stow_response.render, parts, media_type)
    return Response(body, status, _RETRY if status == 503 else None, media_type)


def _boundary(request: Request, service: Components) -> bytes | None:
    """None if the body is a single file."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    part_kind, _ = parse_options_header(options.get(b"type", _DICOM.encode()))
    of_files = part_kind.lower() == _DICOM.encode()
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the body without a Content-Encoding.")
    if kind == b"multipart/related" and of_files:
        if not options.get(b"boundary"):
            raise HTTPException(400, "The Content-Type has no boundary.")
        return options[b"boundary"]
    if kind != _DICOM.encode():
        raise HTTPException(415, f'Send multipart/related; type="{_DICOM}", or one {_DICOM}.')
    limit = service.storage.settings.max_image_mb
    if int(request.headers.get("content-length", 0)) > limit * MB:
        service.storage.count_refusal("dicomweb", "too_large")
        raise TooLarge(f"the image is larger than {limit} MB")
    return None


async def _wait_for_room(service: Components) -> None:
    """The body stays unread meanwhile, which slows the sender to the workers' speed."""
    settings = service.storage.settings

    def has_room() -> bool:
        with service.database.read() as tx:
            waiting = jobs.backlog(tx, Priority.BULK)
        tight = free_bytes(service.storage.spool.incoming) < 2 * settings.min_free_mb * MB
        return waiting < (1 if tight else min(BULK_AHEAD, settings.max_backlog))

    deadline = time.monotonic() + min(_BULK_WAIT_SECONDS, settings.idle_seconds)
    while not await run_in_threadpool(has_room):
        if service.stop.is_set() or time.monotonic() > deadline:
            raise HTTPException(429, "Enough images wait to be scored.", {"Retry-After": "1"})
        await asyncio.sleep(0.25)


def _status(parts: Sequence[Part]) -> int:
    failures = {part.failure for part in parts}
    if None in failures:
        return 200 if len(failures) == 1 else 202
    if Failure.OUT_OF_RESOURCES in failures:
        return 503  # senders try again after this, and give up after a 409
    return 413 if failures == {Failure.TOO_LARGE} else 409
