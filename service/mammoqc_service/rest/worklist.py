"""The worklist, one of its images, and which image each reviewer has open."""

import hashlib
from datetime import date
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Header, Path, Query, Response
from pydantic import BaseModel, Field

from mammoqc.result import Category
from mammoqc_service.rest.common import (
    PRINTABLE,
    Cursor,
    ImageName,
    Limit,
    Reader,
    Reviewer,
    Service,
    Time,
    find,
    problems,
)
from mammoqc_service.rest.dimensions import DimensionValues
from mammoqc_service.review import claims, verdicts, worklist
from mammoqc_service.review.claims import Holder
from mammoqc_service.review.kinds import Pool
from mammoqc_service.review.verdicts import Review
from mammoqc_service.review.worklist import Entry, WorklistFilters
from mammoqc_service.store import audit, images, operators, schema
from mammoqc_service.store.images import ImageResult
from mammoqc_service.studies import details

router = APIRouter(
    prefix="/v1", tags=["review"], responses=problems(401, 403, 503), max_body_size=1 << 16
)
_CANDIDATES = 50  # that one request for the next image chooses from
Tab = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]{1,64}$", description="A name of your choice")]
Waiting = Annotated[
    dict[Pool, int],
    Field(
        description="The flags and spot checks without a verdict that fit the filters, whatever "
        f"`show` and `state` are. Up to {worklist.MOST_COUNTED}."
    ),
]


class Worklist(BaseModel):
    items: list[Entry]
    next_cursor: str | None = Field(description="Null on the last page. Others can be short too.")
    waiting: Waiting


class Frame(BaseModel):
    """The stored image's size in pixels, which boxes refer to."""

    rows: int
    columns: int
    has_reconstruction: bool


class ImageDetail(BaseModel):
    result: ImageResult
    review: Review
    study: list[Entry] = Field(description="This image and the others of its study")
    frame: Frame | None = Field(description="Null without a preview")
    accession_number: str | None = Field(description="Shown only with the scope `review`")
    study_date: date | None = Field(description="Shown only with the scope `review`")
    waiting: Waiting


class NextImage(BaseModel):
    id: str | None = Field(description="Null if none was found. Go on at `next_cursor`.")
    next_cursor: str | None = Field(description="The place after it. Null at the list's end.")


class Opened(BaseModel):
    id: str = Field(max_length=256, pattern=PRINTABLE)


class Claim(BaseModel):
    held_by: str | None = Field(description="Who else has the study open. Null if it is yours.")


async def _filters(
    dimensions: DimensionValues,
    show: worklist.Show = "flagged",
    state: worklist.State | None = None,
    category: Annotated[Category | None, Query(description="Of a hint or the verdict")] = None,
    first_hint: Annotated[Category | None, Query(description="As the overview groups")] = None,
    backfill: Annotated[bool | None, Query(description="Only backfills, or only others")] = None,
    since: Annotated[Time | None, Query(description="Received at or after this time")] = None,
    until: Annotated[Time | None, Query(description="Received before this time")] = None,
) -> WorklistFilters:
    return WorklistFilters(
        show=show,
        state=state,
        category=category,
        first_hint=first_hint,
        backfill=backfill,
        since=since,
        until=until,
        **dimensions,
    )


Filters = Annotated[WorklistFilters, Depends(_filters)]


@router.get(
    "/worklist",
    response_model=Worklist,
    responses={304: {"description": "The page with that ETag has not changed"}},
)
def get_worklist(
    service: Service,
    actor: Reader,
    filters: Filters,
    cursor: Cursor = None,
    limit: Limit = 100,
    if_none_match: Annotated[str, Header(description="The ETag of an earlier answer")] = "",
) -> Response:
    """Images with their verdicts, newest first."""
    with service.database.read() as tx:
        seqs, last = worklist.page(tx, filters, int(cursor) if cursor else None, limit)
        items = worklist.entries(tx, seqs, notes="review" in actor.scopes)
        page = Worklist(items=items, next_cursor=_text(last), waiting=worklist.waiting(tx, filters))
    body = page.model_dump_json().encode()
    tag = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:32]}"'}
    if tag["ETag"] in if_none_match:  # so a page that polls does not fill the audit log
        return Response(None, 304, tag)
    if items:
        with service.database.write_concurrently() as tx:
            audit.record(tx, actor, "list", [item.id for item in items])
    return Response(body, 200, tag, "application/json")


@router.get("/worklist/{id}", responses=problems(404, 409))
def get_case(service: Service, actor: Reader, id: ImageName, filters: Filters) -> ImageDetail:
    """All that the page shows of one image, but for its pictures. The filters are for `waiting`."""
    reviews = "review" in actor.scopes
    previews = schema.previews.c
    rebuilt = previews.reconstruction.is_not(None).label("has_reconstruction")
    with service.database.read() as tx:
        waiting = worklist.waiting(tx, filters)
    with service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        study = worklist.entries(tx, worklist.study_of(tx, seq), notes=reviews)
        audit.record(tx, actor, "read", [image_id])
        if others := [entry.id for entry in study if entry.id != image_id]:
            audit.record(tx, actor, "list", others)
        frame = tx.run(sa.select(*previews["rows", "columns"], rebuilt).filter_by(image=seq))
        result, noted = images.get(tx, seq), details.of(tx, seq) if reviews else {}
        return ImageDetail.model_validate(
            {
                "result": result and operators.shown_to(tx, actor, [result])[0],
                "review": verdicts.review(tx, seq, image_id, notes=reviews),
                "study": study,
                "frame": frame.mappings().first(),
                "accession_number": noted.get("accession_number"),
                "study_date": noted.get("study_date"),
                "waiting": waiting,
            }
        )


@router.post("/claims/{tab}/next")
def claim_next(
    service: Service, actor: Reviewer, tab: Tab, filters: Filters, cursor: Cursor = None
) -> NextImage:
    """Claim the worklist's next image. With `state=open`, colleagues' studies are passed over."""
    with service.database.read() as tx:
        seqs, last = worklist.page(tx, filters, int(cursor) if cursor else None, _CANDIDATES)
    with service.database.write() as tx:
        holder = Holder(actor.name, tab)
        taken = claims.claim_first(tx, holder, seqs, open_only=filters.state == "open")
    position, id = taken or (last, None)
    return NextImage(id=id, next_cursor=_text(position))


@router.put("/claims/{tab}", responses=problems(400, 404, 409, 413))
def claim_image(service: Service, actor: Reviewer, tab: Tab, opened: Opened) -> Claim:
    """Say which image you have open. The claim lapses after 90 seconds, so send it again."""
    with service.database.write() as tx:
        seq, _ = find(tx, opened.id)
        return Claim(held_by=claims.claim(tx, Holder(actor.name, tab), seq))


@router.delete("/claims/{tab}", status_code=204)
def release_claim(service: Service, actor: Reviewer, tab: Tab) -> None:
    """Say that you have no image open."""
    with service.database.write() as tx:
        claims.release(tx, Holder(actor.name, tab))


def _text(position: int | None) -> str | None:
    return None if position is None else str(position)
