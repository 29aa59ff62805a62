"""Reading results, and queueing kept images again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain, repeat
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from mammoqc.result import Category, Outcome, Result, Status
from mammoqc_service.store import filters
from mammoqc_service.store import jobs as queue
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import FACTS, ImageRow
from mammoqc_service.store.schema import categories, images, jobs, previews, results

CONFLICT = "Another image has this SOP Instance UID, with other pixel data or in another study."
_MOST_WITH_ONE_UID = 100
_STRIDE = 4000
_OUTCOMES: dict[Outcome | None, list[dict[str, object]]] = {
    None: [{}],
    "pass": [{"flagged": False}],
    "flag": [{"flagged": True}],
    "unjudged": [{"status": status} for status in ("queued", "skipped", "failed")],
}
_DISTINCT = images.c.same_as.is_(None)
_ONE = sa.select(images).where(images.c.seq == sa.bindparam("seq"))
_NAMESAKES = (
    sa.select(images)
    .where(images.c.sop_instance_uid == sa.bindparam("uid"), images.c.seq != sa.bindparam("seq"))
    .where(filters.unindexed(images.c.same_as, 0) == 0)
    .order_by((images.c.seq + 0).desc())  # the sum keeps the planner to the UID's index
    .limit(_MOST_WITH_ONE_UID)
)
_WAITING = sa.select(sa.exists().where(jobs.c.image == images.c.seq)).where(
    images.c.sop_instance_uid.in_(sa.bindparam("uids", expanding=True))
)


class ImageResult(Result):
    """A result, with what the service knows beside it."""

    id: str
    received_at: datetime
    finished_at: datetime | None = Field(description="When this revision was written")
    revision: int = Field(description="Counts the image's results; 0 until the first")
    pending: bool = Field(description="A first or a new result is on its way")
    kept: bool = Field(description="The file is in the spool, so it can be scored again")
    conflicts_with: list[str] = Field(description="Other images with this SOP Instance UID")


class ResultFilters(filters.Filters):
    outcome: Outcome | None = None
    flagged: bool | None = None
    status: Status | None = None
    category: Category | None = None  # among the hints
    study_instance_uid: str | None = None


class _ResultRow(ImageRow):
    """An image with one of its results. A queued image has none."""

    body: str | None
    created_at: datetime | None
    number: int | None
    pending: bool


def row(tx: Transaction, seq: int) -> ImageRow:
    [found] = tx.rows(ImageRow, _ONE, {"seq": seq})
    return found


def update(tx: Transaction, seq: int, **columns: object) -> None:
    tx.run(sa.update(images).where(images.c.seq == seq), columns)


def with_uid(tx: Transaction, sop_instance_uid: str | None, other_than: int = 0) -> list[ImageRow]:
    """Newest first, and without merged copies."""
    if sop_instance_uid is None:
        return []
    return tx.rows(ImageRow, _NAMESAKES, {"uid": sop_instance_uid, "seq": other_than})


def namesakes(tx: Transaction, image: ImageRow) -> list[ImageRow]:
    """The other images with its SOP Instance UID."""
    return with_uid(tx, image.sop_instance_uid, image.seq)


def any_copy_waits(tx: Transaction, members: Sequence[ImageRow]) -> bool:
    """Whether an image that waits to be scored has the SOP Instance UID of one of these."""
    uids = [member.sop_instance_uid for member in members if member.sop_instance_uid]
    return any(tx.run(_WAITING, {"uids": uids}).scalars())


def named(tx: Transaction, name: str) -> dict[int, str]:
    """The numbers and ids of the images that an id or a SOP Instance UID names."""
    by_id = sa.select(sa.func.coalesce(images.c.same_as, images.c.seq)).where(images.c.id == name)
    for match in (images.c.seq == by_id.scalar_subquery(), images.c.sop_instance_uid == name):
        query = sa.select(images.c.seq, images.c.id).where(match, _DISTINCT)
        if rows := tx.run(query.limit(_MOST_WITH_ONE_UID)).all():
            return dict(sorted((row.seq, row.id) for row in rows))
    return {}


def get(tx: Transaction, seq: int) -> ImageResult | None:
    original = sa.select(sa.func.coalesce(images.c.same_as, images.c.seq)).where(
        images.c.seq == seq
    )
    query = _latest().where(images.c.seq == original.scalar_subquery())
    return next(iter(_present(tx, query)), None)


def is_pending(tx: Transaction, seq: int) -> bool:
    return tx.scalar(sa.select(jobs.c.image).where(jobs.c.image == seq)) is not None


def revisions(tx: Transaction, seq: int) -> list[ImageResult]:
    every = _select().join(results).where(images.c.seq == seq).order_by(results.c.revision)
    return _present(tx, every)


def of_study(tx: Transaction, uid: str) -> list[ImageResult]:
    query = _latest().where(images.c.study_instance_uid == uid, _DISTINCT)
    return _present(tx, query)


def numbers_of_study(tx: Transaction, uid: str) -> Sequence[int]:
    query = sa.select(images.c.seq).where(images.c.study_instance_uid == uid, _DISTINCT)
    return tx.run(query).scalars().all()


def page(
    tx: Transaction,
    wanted: ResultFilters,
    before: int | None,
    limit: int,
    among: filters.Index | None = None,
) -> tuple[list[ImageResult], int | None]:
    """A full page, newest first, and the number to continue `before`.

    `among` is a further filter, by a table that a feature owns.
    """
    pages = [_search(tx, part, before, limit, among) for part in _by_status_and_flag(wanted)]
    seqs = sorted({seq for found in pages for seq in found.seqs}, reverse=True)
    more = len(seqs) > limit or any(found.before for found in pages)
    if not seqs:
        return [], None
    # The conditions again, as a status may have just changed.
    query = _latest().where(images.c.seq.in_(seqs[:limit]), *_conditions(wanted))
    return _present(tx, query)[::-1], seqs[limit - 1] if more else None


def hinted(category: Category) -> sa.ScalarSelect[str]:
    """The category if it is among an image's hints, and otherwise NULL."""
    query = sa.select(categories.c.category).filter_by(image=images.c.seq, category=category)
    return query.scalar_subquery()


def picture(
    tx: Transaction, seq: int, kind: Literal["preview", "heat", "reconstruction"]
) -> bytes | None:
    found: bytes | None = tx.scalar(sa.select(previews.c[kind]).where(previews.c.image == seq))
    return found


def requeue(
    tx: Transaction, which: sa.ColumnElement[bool], priority: queue.Priority, limit: int = 1
) -> dict[int, str]:
    """Queue kept images. One that was scored goes on showing that result meanwhile."""
    rows = tx.run(
        sa.select(images.c.seq, images.c.id)
        .where(which, images.c.spool_key.is_not(None))
        .where(~sa.exists().where(jobs.c.image == images.c.seq))
        .order_by(images.c.seq)
        .limit(limit)
    )
    queued = {row.seq: row.id for row in rows}
    for seq in queued:
        queue.enqueue(tx, seq, priority)
    unjudged = images.c.seq.in_(queued) & (images.c.status != "scored")
    tx.run(sa.update(images).where(unjudged).values(status="queued"))
    return queued


def _by_status_and_flag(wanted: ResultFilters) -> list[ResultFilters]:
    """The searches that make up an outcome, which has no index of its own.

    Those that nothing can match are left out: they would read every row of one filter.
    """
    parts = [
        wanted.model_copy(update=columns)
        for columns in _OUTCOMES[wanted.outcome]
        if all(getattr(wanted, name) in (None, value) for name, value in columns.items())
    ]
    return [part for part in parts if not _contradictory(part)]


def _contradictory(wanted: ResultFilters) -> bool:
    """Only a scored image is flagged or not, and only a flagged one has categories."""
    if wanted.category and wanted.flagged is False:
        return True
    needs_score = wanted.category is not None or wanted.flagged is not None
    return needs_score and wanted.status not in (None, "scored")


def _search(
    tx: Transaction,
    wanted: ResultFilters,
    before: int | None,
    limit: int,
    among: filters.Index | None,
) -> filters.Page:
    equal = wanted.model_dump(exclude={"since", "until"}, exclude_none=True)
    indexes = filters.indexes_for(images.c.seq, equal)
    indexes += filters.indexes_for(categories.c.image, equal)
    matching = sa.select(images.c.seq).where(*_conditions(wanted))
    if uid := wanted.study_instance_uid:
        in_study = images.c.seq.in_(numbers_of_study(tx, uid))
        indexes, matching = [filters.Index(images.c.seq, in_study)], matching.where(in_study)
    if among:
        indexes = [among]
    strides = chain([limit + 1], repeat(_STRIDE))
    return filters.search(
        tx, wanted, matching, indexes, before=before, limit=limit, strides=strides
    )


def _conditions(wanted: ResultFilters) -> Iterator[filters.Condition]:
    yield from filters.conditions(wanted)
    status = filters.unindexed(images.c.status, "")
    if wanted.status:
        yield status == wanted.status
    if wanted.outcome == "unjudged":
        yield status != "scored"
    elif wanted.outcome:
        yield _is_flagged(flagged=wanted.outcome == "flag")
    if wanted.flagged is not None:
        yield _is_flagged(flagged=wanted.flagged)
    if wanted.category:
        yield hinted(wanted.category).is_not(None)


def _is_flagged(*, flagged: bool) -> filters.Condition:
    return filters.unindexed(images.c.flagged, not flagged) == flagged


def _select() -> sa.Select[Any]:
    pending = sa.exists().where(jobs.c.image == images.c.seq).label("pending")
    number = results.c.revision.label("number")
    columns = sa.select(images, results.c.body, results.c.created_at, number, pending)
    return columns.select_from(images)


def _latest() -> sa.Select[Any]:
    current = (results.c.revision == images.c.revision) & (images.c.status != "queued")
    return _select().outerjoin(results, (results.c.image == images.c.seq) & current)


def _present(tx: Transaction, selected: sa.Select[Any]) -> list[ImageResult]:
    """In the order of arrival."""
    rows = sorted(tx.rows(_ResultRow, selected), key=lambda row: row.seq)
    uids = {row.sop_instance_uid for row in rows} - {None}
    same_uid = defaultdict(list)
    query = sa.select(images.c.sop_instance_uid, images.c.id).where(_DISTINCT)
    for other in tx.run(query.where(images.c.sop_instance_uid.in_(uids))):
        same_uid[other.sop_instance_uid].append(other.id)
    return [_result(row, same_uid[row.sop_instance_uid][:_MOST_WITH_ONE_UID]) for row in rows]


def _result(row: _ResultRow, same_uid: list[str]) -> ImageResult:
    result = Result.model_validate_json(row.body) if row.body else Result(status="queued")
    conflicts = [id for id in same_uid if id != row.id]
    return ImageResult.model_validate(
        {
            **dict(result),
            **{name: getattr(row, name) for name in ("id", "received_at", "pending", *FACTS)},
            "view": row.view or result.view,
            "warnings": [*result.warnings, CONFLICT] if conflicts else result.warnings,
            "finished_at": row.created_at,
            "revision": row.number or row.revision,
            "kept": row.spool_key is not None and row.reason_code != "file_lost",
            "conflicts_with": conflicts,
        }
    )
