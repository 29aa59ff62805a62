"""The routes of the review page. Other programs may use them too."""

from datetime import date
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from mammoqc.result import Category
from mammoqc_service.rest.common import (
    Anybody,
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
from mammoqc_service.rest.dimensions import CountedValues, DimensionValues
from mammoqc_service.review import labels, overview, verdicts, worklist
from mammoqc_service.review.kinds import Label, Pool
from mammoqc_service.review.verdicts import Opinion, Verdict
from mammoqc_service.review.worklist import Entry
from mammoqc_service.store import audit, images, operators, schema
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.images import ImageResult
from mammoqc_service.studies import details

router = APIRouter(
    prefix="/v1", tags=["review"], responses=problems(401, 403, 422, 503), max_body_size=1 << 16
)
Grouping = Annotated[
    str,
    Query(
        pattern=f"^({'|'.join(overview.GROUPINGS)})$",
        json_schema_extra={"enum": [*overview.GROUPINGS]},
    ),
]
Waiting = Annotated[
    dict[Pool, int],
    Field(
        description=f"All flags and spot checks without a verdict, up to {worklist.MOST_COUNTED}"
    ),
]


class Caller(BaseModel):
    name: str
    scopes: list[str]


class SiteAndDevice(BaseModel):
    site: str
    device: str


class Worklist(BaseModel):
    items: list[Entry]
    next_cursor: str | None = Field(description="Null on the last page. Others can be short too.")
    waiting: Waiting


class Review(BaseModel):
    """The verdict that stands, if any, and every one that was given."""

    id: str
    label: Label | None = None
    category: Category | None = None
    note: str | None = None
    reviewer: str | None = None
    reviewed_at: Time | None = None
    history: list[Verdict] = Field(description="Newest first")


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
    waiting: Waiting


@router.get("/me")
def who_am_i(actor: Anybody) -> Caller:
    """The name under which verdicts are recorded, and what the token allows."""
    return Caller(name=actor.name, scopes=sorted(actor.scopes))


@router.get("/sites")
def list_sites(service: Service, _: Reader) -> list[SiteAndDevice]:
    """Each pair of site and device that has been seen, up to MAMMOQC_MAX_DEVICES."""
    with service.database.read() as tx:
        return tx.rows(SiteAndDevice, sa.select(schema.devices).order_by(*schema.devices.c))


@router.get("/worklist")
def get_worklist(
    service: Service,
    actor: Reader,
    dimensions: DimensionValues,
    show: worklist.Show = "flagged",
    state: worklist.State | None = None,
    category: Annotated[Category | None, Query(description="Of a hint or the verdict")] = None,
    since: Annotated[Time | None, Query(description="Received at or after this time")] = None,
    until: Annotated[Time | None, Query(description="Received before this time")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Worklist:
    """Images with their verdicts, newest first."""
    filters = worklist.WorklistFilters(
        show=show, state=state, category=category, since=since, until=until, **dimensions
    )
    with service.database.read() as tx:
        seqs, last = worklist.page(tx, filters, int(cursor) if cursor else None, limit)
        items = worklist.entries(tx, seqs, notes="review" in actor.scopes)
        waiting = worklist.waiting(tx)
    if items:
        with service.database.write() as tx:
            audit.record(tx, actor, "list", [item.id for item in items])
    return Worklist(items=items, next_cursor=None if last is None else str(last), waiting=waiting)


@router.get("/worklist/{id}", responses=problems(404, 409))
def get_case(service: Service, actor: Reader, id: ImageName) -> ImageDetail:
    """All that the page shows of one image, but for its pictures."""
    reviews = "review" in actor.scopes
    previews = schema.previews.c
    rebuilt = previews.reconstruction.is_not(None).label("has_reconstruction")
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        study = worklist.entries(tx, worklist.study_of(tx, seq), notes=reviews)
        audit.record(tx, actor, "read", [image_id])
        if others := [entry.id for entry in study if entry.id != image_id]:
            audit.record(tx, actor, "list", others)
        frame = tx.run(sa.select(*previews["rows", "columns"], rebuilt).filter_by(image=seq))
        result = images.get(tx, seq)
        return ImageDetail.model_validate(
            {
                "result": result and operators.shown_to(tx, actor, [result])[0],
                "review": _review(tx, seq, image_id, notes=reviews),
                "study": study,
                "frame": frame.mappings().first(),
                "accession_number": details.accession_number(tx, seq) if reviews else None,
                "waiting": worklist.waiting(tx),
            }
        )


@router.get("/images/{id}/review", responses=problems(404, 409))
def get_review(service: Service, actor: Reader, id: ImageName) -> Review:
    """The verdict, with its history."""
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        audit.record(tx, actor, "read", [image_id])
        return _review(tx, seq, image_id, notes="review" in actor.scopes)


@router.put("/images/{id}/review", responses=problems(400, 404, 409, 413))
def give_verdict(service: Service, actor: Reviewer, id: ImageName, opinion: Opinion) -> Review:
    """Judge a scored image. Its result does not change. Sending the same again is harmless."""
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        try:
            verdicts.give(tx, seq, actor.name, opinion)
        except verdicts.NotScored:
            raise HTTPException(409, "Only an image that was scored can be judged.") from None
        audit.record(tx, actor, "review", [image_id])
        return _review(tx, seq, image_id, notes=True)


@router.delete("/images/{id}/review", responses=problems(404, 409))
def withdraw_verdict(service: Service, actor: Reviewer, id: ImageName) -> Review:
    """Leave the image without a verdict. The history stays."""
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        verdicts.withdraw(tx, seq, actor.name)
        audit.record(tx, actor, "review", [image_id])
        return _review(tx, seq, image_id, notes=True)


@router.get(
    "/images/{id}/reconstruction",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **problems(404, 409)},
)
def get_reconstruction(service: Service, actor: Reviewer, id: ImageName) -> Response:
    """What the autoencoder makes of the breast, over the same frame as the preview."""
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        if (picture := images.picture(tx, seq, "reconstruction")) is None:
            raise HTTPException(404, "No reconstruction was kept, or it has expired.")
        audit.record(tx, actor, "view", [image_id])
    return Response(picture, media_type="image/jpeg")


@router.get("/overview")
def get_overview(
    service: Service,
    _: Reader,
    dimensions: CountedValues,
    by: Grouping = "site",
    since: Annotated[date | None, Query(description="The first day of arrival, in UTC")] = None,
    until: Annotated[date | None, Query(description="The last day")] = None,
    backfill: Annotated[bool, Query(description="Backfills in place of live images")] = False,
) -> overview.Overview:
    """Flags, verdicts and misses over time."""
    with service.database.read() as tx:
        return overview.overview(tx, by, since, until, dimensions, backfill=backfill)


@router.get("/labels.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_labels(service: Service, actor: Reader) -> Response:
    """The verdicts that stand, as the label file that `mammoqc evaluate` reads."""
    download = {"Content-Disposition": 'attachment; filename="labels.csv"'}
    return Response(labels.export(service.database, actor), 200, download, "text/csv")


def _review(tx: Transaction, seq: int, id: str, *, notes: bool) -> Review:
    history = verdicts.history(tx, seq, notes=notes)
    standing = dict(history[0]) if history and history[0].label else {}
    return Review(id=id, history=history, **standing)
