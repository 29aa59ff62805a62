"""Reading results, and queueing kept images again."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from mammoqc.result import Category, Result
from mammoqc_service.store import jobs as queue
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import categories, images, jobs, previews, results

FACTS = ("sop_instance_uid", "study_instance_uid", "site", "device", "laterality", "view")
CONFLICT = "Another image has this SOP Instance UID, with other pixel data or in another study."
_MOST_NAMESAKES = 100
_DISTINCT = images.c.same_as.is_(None)


class ImageResult(Result):
    """A result, with what the service knows beside it."""

    id: str
    received_at: datetime
    finished_at: datetime | None = Field(description="When this revision was written")
    revision: int = Field(description="Counts the image's results; 0 until the first")
    pending: bool = Field(description="A first or a new result is on its way")
    kept: bool = Field(description="The file is in the spool, so it can be scored again")
    conflicts_with: list[str] = Field(description="Other images with this SOP Instance UID")


def named(tx: Transaction, name: str) -> dict[int, str]:
    """The numbers and ids of the images that an id or a SOP Instance UID names."""
    by_id = sa.select(sa.func.coalesce(images.c.same_as, images.c.seq)).where(images.c.id == name)
    for match in (images.c.seq == by_id.scalar_subquery(), images.c.sop_instance_uid == name):
        query = sa.select(images.c.seq, images.c.id).where(match, _DISTINCT)
        if rows := tx.run(query.limit(_MOST_NAMESAKES)).all():
            return dict(sorted((row.seq, row.id) for row in rows))
    return {}


def get(tx: Transaction, seq: int) -> ImageResult | None:
    original = sa.select(sa.func.coalesce(images.c.same_as, images.c.seq)).where(
        images.c.seq == seq
    )
    rows = tx.run(_latest().where(images.c.seq == original.scalar_subquery())).all()
    return next(iter(_present(tx, rows)), None)


def is_pending(tx: Transaction, seq: int) -> bool:
    return tx.scalar(sa.select(jobs.c.image).where(jobs.c.image == seq)) is not None


def revisions(tx: Transaction, seq: int) -> list[ImageResult]:
    every = _select().join(results).where(images.c.seq == seq).order_by(results.c.revision)
    return _present(tx, tx.run(every).all())


def of_study(tx: Transaction, uid: str) -> list[ImageResult]:
    query = _latest().where(images.c.study_instance_uid == uid, _DISTINCT)
    return _present(tx, sorted(tx.run(query), key=lambda row: row.seq))


def numbers_of_study(tx: Transaction, uid: str) -> Sequence[int]:
    query = sa.select(images.c.seq).where(images.c.study_instance_uid == uid, _DISTINCT)
    return tx.run(query).scalars().all()


def page(
    tx: Transaction,
    equal: dict[str, object],
    category: Category | None,
    since: datetime | None,
    before: int | None,
    limit: int,
) -> tuple[list[ImageResult], int | None]:
    """Newest first, with the number to continue `before`."""
    if _contradictory(equal, category):
        return [], None  # which the database would learn only by reading every row of one filter
    query, seq, columns = _latest().where(_DISTINCT), images.c.seq, dict(images.c.items())
    if category is not None:  # that table's indexes then give the rows, and their order
        query = query.join(categories, categories.c.image == seq)
        query = query.where(categories.c.category == category)
        seq, columns = categories.c.image, columns | dict(categories.c.items())
    query = query.where(*(columns[name] == value for name, value in equal.items()))
    if since is not None:
        recent = images.c.received_at >= since
        first = sa.select(images.c.seq).where(recent).order_by(images.c.received_at, images.c.seq)
        if (start := tx.scalar(first.limit(1))) is None:
            return [], None
        query = query.where(recent, seq >= start)
    if before is not None:
        query = query.where(seq < before)
    rows = tx.run(query.order_by(seq.desc()).limit(limit + 1)).all()
    return _present(tx, rows[:limit]), rows[limit - 1].seq if len(rows) > limit else None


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


def _contradictory(equal: dict[str, object], category: Category | None) -> bool:
    """Only a scored image is flagged or not, and only a flagged one has categories."""
    unscored = equal.get("status", "scored") != "scored"
    if category is not None and not equal.get("flagged", True):
        return True
    return (category is not None or "flagged" in equal) and unscored


def _select() -> sa.Select[Any]:
    pending = sa.exists().where(jobs.c.image == images.c.seq).label("pending")
    number = results.c.revision.label("number")
    columns = sa.select(images, results.c.body, results.c.created_at, number, pending)
    return columns.select_from(images)


def _latest() -> sa.Select[Any]:
    current = (results.c.revision == images.c.revision) & (images.c.status != "queued")
    return _select().outerjoin(results, (results.c.image == images.c.seq) & current)


def _present(tx: Transaction, rows: Sequence[sa.Row[Any]]) -> list[ImageResult]:
    uids = {row.sop_instance_uid for row in rows} - {None}
    namesakes = defaultdict(list)
    query = sa.select(images.c.sop_instance_uid, images.c.id).where(_DISTINCT)
    for namesake in tx.run(query.where(images.c.sop_instance_uid.in_(uids))):
        namesakes[namesake.sop_instance_uid].append(namesake.id)
    return [_result(row, namesakes[row.sop_instance_uid][:_MOST_NAMESAKES]) for row in rows]


def _result(row: sa.Row[Any], namesakes: list[str]) -> ImageResult:
    result = Result.model_validate_json(row.body) if row.body else Result(status="queued")
    conflicts = [id for id in namesakes if id != row.id]
    return ImageResult.model_validate(
        {
            **dict(result),
            **{name: getattr(row, name) for name in ("id", "received_at", "pending", *FACTS)},
            "warnings": [*result.warnings, CONFLICT] if conflicts else result.warnings,
            "finished_at": row.created_at,
            "revision": row.number or row.revision,
            "kept": row.spool_key is not None,
            "conflicts_with": conflicts,
        }
    )
