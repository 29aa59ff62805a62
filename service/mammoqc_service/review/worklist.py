"""The worklist: images with their verdicts, by any mix of filters."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import Field

from mammoqc.result import Category, Hint, Result, Status
from mammoqc_service.review.kinds import LISTED, Label, Pool
from mammoqc_service.review.tables import LATEST, cases, verdicts
from mammoqc_service.review.verdicts import Verdict
from mammoqc_service.store import filters
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import UNKNOWN, Dimensions
from mammoqc_service.store.filters import Index, unindexed
from mammoqc_service.store.images import hinted
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images, previews, results

Show = Literal["flagged", "expected", "sampled", "passed", "skipped", "failed", "queued"]
State = Literal["open", "judged", Label]

STRIDES = (500, 2000, 8000, 8000, 8000)  # how many images each step of a request looks through
MOST_COUNTED = 10_000
_MOST_IN_STUDY = 100


class WorklistFilters(filters.Filters):
    show: Show = "flagged"
    state: State | None = None
    category: Category | None = None  # of a hint or of the verdict
    first_hint: Category | None = None
    backfill: bool | None = None


class Entry(Dimensions):
    id: str
    position: int = Field(description="As `cursor`, it lists the images that came before this one")
    received_at: datetime
    laterality: str | None
    status: Status
    reason: str | None
    score: float | None
    hints: list[Hint]
    pool: Pool = Field(
        description="`expected` is flagged only for what its header declares. "
        "`sampled` has passed, and was drawn for a spot check."
    )
    verdict: Verdict | None
    has_preview: bool


class _EntryRow(ImageRow):
    has_preview: bool
    body: str | None
    pool: Pool | None


def page(tx: Transaction, wanted: WorklistFilters, before: int | None, limit: int) -> filters.Page:
    """The work is bounded, so a page can be short and not be the last."""
    matching = sa.select(images.c.seq).outerjoin(cases).where(*_conditions(wanted))
    return filters.search(
        tx, wanted, matching, _indexes(wanted), before=before, limit=limit, strides=STRIDES
    )


def entries(tx: Transaction, seqs: Sequence[int], *, notes: bool) -> list[Entry]:
    current = (results.c.image == images.c.seq) & (results.c.revision == images.c.revision)
    has_preview = sa.exists().where(previews.c.image == images.c.seq).label("has_preview")
    rows = tx.rows(
        _EntryRow,
        sa.select(images, has_preview, results.c.body, cases.c.pool)
        .select_from(images.outerjoin(results, current).outerjoin(cases))
        .where(images.c.seq.in_(seqs)),
    )
    judged = cases.c.image.in_(seqs) & cases.c.label.is_not(None)
    standing = {
        row["image"]: Verdict.model_validate(row).shown(notes=notes)
        for row in tx.run(sa.select(verdicts).join(cases, LATEST).where(judged)).mappings()
    }
    found = {row.seq: _entry(row, standing.get(row.seq)) for row in rows}
    return [found[seq] for seq in seqs if seq in found]


def study_of(tx: Transaction, seq: int) -> list[int]:
    """The image and the others of its study, in their order of arrival."""
    uid = sa.select(images.c.study_instance_uid).filter_by(seq=seq).scalar_subquery()
    same = sa.select(images.c.seq).filter_by(study_instance_uid=uid, same_as=None)
    return sorted({seq, *tx.run(same.limit(_MOST_IN_STUDY)).scalars()})


def waiting(tx: Transaction, wanted: WorklistFilters) -> dict[Pool, int]:
    """The work grows with the images that wait, not with the archive."""
    fitting = sa.select(cases.c.image)
    if wanted.model_dump(exclude={"show", "state"}, exclude_none=True):
        fitting = fitting.join(images).where(*_narrowed(wanted))

    def count(pool: Pool) -> int:
        some = fitting.where(cases.c.pool == pool, cases.c.label.is_(None)).limit(MOST_COUNTED)
        return int(tx.scalar(sa.select(sa.func.count()).select_from(some.subquery())))

    return {"flagged": count("flagged"), "sampled": count("sampled")}


def _indexes(wanted: WorklistFilters) -> list[Index]:
    named = wanted.dimensions().items()
    equal: dict[str, object] = {name: value for name, value in named if value != UNKNOWN}
    of_cases = []
    if wanted.show in LISTED:
        pool = cases.c.pool == wanted.show
        of_cases.append(pool & cases.c.label.is_(None) if wanted.state == "open" else pool)
    elif wanted.show == "passed":
        equal["flagged"] = False
    else:
        equal["status"] = wanted.show
    if wanted.category or wanted.first_hint or wanted.state not in (None, "open"):
        of_cases.append(sa.true())
    of_images = filters.indexes_for(images.c.seq, equal)
    return [*(Index(cases.c.image, where) for where in of_cases), *of_images]


def _conditions(wanted: WorklistFilters) -> Iterator[filters.Condition]:
    yield from _narrowed(wanted)
    if wanted.show in LISTED:
        yield unindexed(cases.c.pool, "") == wanted.show
    elif wanted.show == "passed":
        yield sa.not_(unindexed(images.c.flagged, True))
    else:
        yield unindexed(images.c.status, "") == wanted.show
    if wanted.state == "judged":
        yield unindexed(cases.c.label, "open") != "open"
    elif wanted.state:
        yield unindexed(cases.c.label, "open") == wanted.state


def _narrowed(wanted: WorklistFilters) -> Iterator[filters.Condition]:
    """By all but `show` and `state`."""
    yield from filters.conditions(wanted, missing=UNKNOWN)
    if wanted.backfill is not None:
        yield images.c.backfill == wanted.backfill
    if wanted.first_hint:
        yield cases.c.hint == wanted.first_hint
    if category := wanted.category:
        yield sa.literal(category).in_((cases.c.hint, cases.c.category, hinted(category)))


def _entry(row: _EntryRow, verdict: Verdict | None) -> Entry:
    body = None if row.status == "queued" else row.body
    result = Result.model_validate_json(body) if body else Result(status="queued")
    return Entry.model_validate(
        {
            **dict(row),
            "position": row.seq,
            **{name: getattr(result, name) for name in ("reason", "score", "hints")},
            "pool": row.pool or ("passed" if row.status == "scored" else "unjudged"),
            "verdict": verdict,
        }
    )
