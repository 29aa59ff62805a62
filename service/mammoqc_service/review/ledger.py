"""Updates the cases and the daily counts, in the transaction that changes an image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

import sqlalchemy as sa

from mammoqc.advice.flags import reasons_to_look
from mammoqc.result import Result
from mammoqc_service.review.kinds import LISTED, Pool
from mammoqc_service.review.tables import cases, daily_counts
from mammoqc_service.store import sums, uncounted
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import COUNTED_DIMENSIONS, UNKNOWN
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images, properties

EPOCH = date(1970, 1, 1)
_SHARE = "review_sample_share"

Cell = tuple[int | str, ...]  # the primary key of `daily_counts`


@dataclass(frozen=True)
class ReviewState:
    """A row of `cases`. An image that has passed and is left alone needs none."""

    pool: Pool = "passed"
    hint: str = ""
    verdict: int = 0
    label: str | None = None
    category: str | None = None


class _CountedImage(ImageRow):
    pool: Pool | None
    hint: str | None
    label: str | None


def set_sample_share(tx: Transaction, share: float) -> None:
    """The API stores the share, so that all workers use the same."""
    tx.run(sa.delete(properties).filter_by(name=_SHARE))
    tx.run(sa.insert(properties), {"name": _SHARE, "value": str(share)})


def state_of(tx: Transaction, image: ImageRow) -> ReviewState:
    columns = [column for column in cases.c if column is not cases.c.image]
    if image.revision and (row := tx.run(sa.select(*columns).filter_by(image=image.seq)).first()):
        return ReviewState(**row._mapping)
    return ReviewState("passed" if image.status == "scored" else "unjudged")


def enter(tx: Transaction, image: ImageRow, result: Result) -> None:
    """Count a new result. `image` is the row as it was before. A verdict stays."""
    pool: Pool = "unjudged"
    hint = ""
    if result.flagged:
        pool = "flagged" if reasons_to_look(result) else "expected"
        hint = result.hints[0].category if result.hints else "other"
    elif result.status == "scored":
        pool = "sampled" if _drawn(tx, image.id) else "passed"
    old = state_of(tx, image)
    move(tx, image, old, replace(old, pool=pool, hint=hint))


def move(tx: Transaction, image: ImageRow, old: ReviewState, new: ReviewState) -> None:
    uncounted.note(tx, image.seq)
    if _needs_row(old):
        tx.run(sa.delete(cases).filter_by(image=image.seq))
    if _needs_row(new):
        tx.run(sa.insert(cases), {"image": image.seq, **asdict(new)})
    changes: Counter[Cell] = Counter()
    for case, change in ((old, -1), (new, 1)):
        if case.pool != "unjudged":
            changes[_cell(image, case.pool, case.hint, case.label)] += change
    _count(tx, changes)


def forget(tx: Transaction, seqs: Sequence[int]) -> None:
    """Take images out of the counts, before they are deleted or their arrival is redated."""
    _count_images(tx, seqs, -1)


def count_again(tx: Transaction, seqs: Sequence[int]) -> None:
    _count_images(tx, seqs, 1)


def _count_images(tx: Transaction, seqs: Sequence[int], change: int) -> None:
    query = (
        sa.select(images, *cases.c["pool", "hint", "label"])
        .outerjoin_from(images, cases)
        .where(images.c.seq.in_(seqs), images.c.flagged.is_not(None))
    )
    rows = tx.rows(_CountedImage, query)
    changes: Counter[Cell] = Counter()
    for row in rows:
        changes[_cell(row, row.pool or "passed", row.hint or "", row.label)] += change
    _count(tx, changes)


def _drawn(tx: Transaction, id: str) -> bool:
    """The draw goes by the image's random id, so scoring it again gives the same answer."""
    share = tx.scalar(sa.select(properties.c.value).filter_by(name=_SHARE))
    return int(id[:8], 16) < float(share or 0) * 16**8


def _needs_row(case: ReviewState) -> bool:
    return case.pool in LISTED or case.verdict > 0


def _cell(image: ImageRow, pool: str, hint: str, label: str | None) -> Cell:
    day = (image.received_at.date() - EPOCH).days
    dimensions = (getattr(image, name) or UNKNOWN for name in COUNTED_DIMENSIONS)
    return day, image.backfill, *dimensions, pool, hint, label or ""


def _count(tx: Transaction, changes: Counter[Cell]) -> None:
    for cell, change in changes.items():
        if change:
            sums.add(tx, daily_counts, cell, images=change)
