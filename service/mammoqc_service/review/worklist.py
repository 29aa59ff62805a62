"""Finding images by any mix of filters, with a bound on the work that one request does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc.result import Category, Hint, Result, Status
from mammoqc_service.review.tables import LATEST, UNKNOWN, Label, Pool, cases, verdicts
from mammoqc_service.review.verdicts import Verdict
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import categories, images, previews, results

Show = Literal["flagged", "sampled", "passed", "skipped", "failed", "queued"]
State = Literal["open", "judged", Label]

STRIDES = (500, 2000, 8000, 8000, 8000)  # how many images each step of a request looks through
MOST_COUNTED = 10_000
_MOST_IN_STUDY = 100
_END = 2**62


@dataclass(frozen=True)
class Filters:
    show: Show = "flagged"
    state: State | None = None
    category: Category | None = None
    site: str | None = None
    device: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class Entry(BaseModel):
    id: str
    position: int = Field(description="As `cursor`, it lists the images that came before this one")
    received_at: datetime
    site: str | None
    device: str | None
    laterality: str | None
    view: str | None
    status: Status
    reason: str | None
    score: float | None
    hints: list[Hint]
    pool: Pool = Field(description="`sampled` has passed, and was drawn for a spot check")
    verdict: Verdict | None
    has_preview: bool


def page(
    tx: Transaction, filters: Filters, before: int | None, limit: int
) -> tuple[list[int], int | None]:
    """The images' numbers, newest first, and the number to continue `before`.

    No index covers every mix of filters. So each step takes a stride along the index in which
    images are rarest just there, and tests those. A page can thus be short and not be the last.
    """
    start = _first_received(tx, filters.since) if filters.since else 0
    end = min(before or _END, _first_received(tx, filters.until) if filters.until else _END)
    paths = list(_indexed(filters))
    matching = sa.select(images.c.seq).outerjoin(cases).where(*_conditions(filters))
    found: list[int] = []
    for stride in STRIDES:
        reach, key, indexed = min(
            ((_reach(tx, *path, start, end, stride), *path) for path in paths), key=lambda p: p[0]
        )
        # Fetched apart: as a subquery, PostgreSQL may run it again for every image.
        stretch = tx.run(sa.select(key).where(indexed, key >= reach, key < end)).scalars().all()
        found += sorted(tx.run(matching.where(images.c.seq.in_(stretch))).scalars(), reverse=True)
        if len(found) > limit:
            return found[:limit], found[limit - 1]
        if reach == start:
            return found, None
        end = reach
    return found, end


def entries(tx: Transaction, seqs: Sequence[int], *, notes: bool) -> list[Entry]:
    current = (results.c.image == images.c.seq) & (results.c.revision == images.c.revision)
    facts = images.c["id", "received_at", "site", "device", "laterality", "view", "status"]
    has_preview = sa.exists().where(previews.c.image == images.c.seq).label("has_preview")
    rows = tx.run(
        sa.select(images.c.seq, *facts, has_preview, results.c.body, cases.c.pool, verdicts)
        .select_from(images.outerjoin(results, current).outerjoin(cases))
        .outerjoin(verdicts, LATEST)
        .where(images.c.seq.in_(seqs))
    )
    found = {row.seq: _entry(row, notes) for row in rows}
    return [found[seq] for seq in seqs if seq in found]


def study_of(tx: Transaction, seq: int) -> list[int]:
    """The image and the others of its study, in their order of arrival."""
    uid = sa.select(images.c.study_instance_uid).filter_by(seq=seq).scalar_subquery()
    same = sa.select(images.c.seq).filter_by(study_instance_uid=uid, same_as=None)
    return sorted({seq, *tx.run(same.limit(_MOST_IN_STUDY)).scalars()})


def waiting(tx: Transaction) -> dict[Pool, int]:
    def count(pool: Pool) -> int:
        some = sa.select(cases.c.image).filter_by(pool=pool, label=None).limit(MOST_COUNTED)
        return int(tx.scalar(sa.select(sa.func.count()).select_from(some.subquery())))

    return {"flagged": count("flagged"), "sampled": count("sampled")}


def _first_received(tx: Transaction, moment: datetime) -> int:
    later = sa.select(images.c.seq).where(images.c.received_at >= moment)
    return int(tx.scalar(later.order_by(images.c.received_at, images.c.seq).limit(1)) or _END)


def _reach(
    tx: Transaction,
    key: sa.Column[int],
    indexed: sa.ColumnElement[bool],
    start: int,
    end: int,
    stride: int,
) -> int:
    """How far back a stride along this index goes."""
    back = sa.select(key).where(indexed, key >= start, key < end).order_by(key.desc())
    return int(tx.scalar(back.offset(stride - 1).limit(1)) or start)


def _indexed(filters: Filters) -> Iterator[tuple[sa.Column[int], sa.ColumnElement[bool]]]:
    """Sets that hold every match, each of which an index lists by the images' numbers."""
    if filters.show in ("flagged", "sampled"):
        pool = cases.c.pool == filters.show
        yield cases.c.image, pool & cases.c.label.is_(None) if filters.state == "open" else pool
    elif filters.show == "passed":
        yield images.c.seq, images.c.flagged == sa.false()
    else:
        yield images.c.seq, images.c.status == filters.show
    if filters.category or filters.state not in (None, "open"):
        yield cases.c.image, sa.true()
    for column, name in ((images.c.site, filters.site), (images.c.device, filters.device)):
        if name not in (None, UNKNOWN):
            yield images.c.seq, column == name


def _conditions(filters: Filters) -> Iterator[sa.ColumnElement[bool]]:
    """Each column is inside a function, which keeps the planner off that column's index."""

    def value(column: sa.Column[Any], missing: object) -> sa.ColumnElement[Any]:
        return sa.func.coalesce(column, missing)

    yield value(images.c.same_as, 0) == 0
    if filters.show in ("flagged", "sampled"):
        yield value(cases.c.pool, "") == filters.show
    elif filters.show == "passed":
        yield sa.not_(value(images.c.flagged, True))
    else:
        yield value(images.c.status, "") == filters.show
    if filters.state == "judged":
        yield value(cases.c.label, "open") != "open"
    elif filters.state:
        yield value(cases.c.label, "open") == filters.state
    if category := filters.category:
        hinted = sa.select(categories.c.category).filter_by(image=images.c.seq, category=category)
        named = (cases.c.hint, cases.c.category, hinted.scalar_subquery())
        yield sa.literal(category).in_(named)
    for column, name in ((images.c.site, filters.site), (images.c.device, filters.device)):
        if name is not None:
            yield value(column, UNKNOWN) == name


def _entry(row: sa.Row[Any], notes: bool) -> Entry:
    waits = row.status == "queued"
    result = Result(status="queued") if waits else Result.model_validate_json(row.body)
    return Entry.model_validate(
        {
            **row._mapping,
            "position": row.seq,
            **{name: getattr(result, name) for name in ("reason", "score", "hints")},
            "pool": row.pool or ("passed" if row.status == "scored" else "unjudged"),
            "verdict": Verdict.of(row, notes=notes) if row.label else None,
        }
    )
