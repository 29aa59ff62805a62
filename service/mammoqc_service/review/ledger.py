"""Keeps the cases and the daily counts true, in the transaction that changes an image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

import sqlalchemy as sa

from mammoqc.result import Result
from mammoqc_service.review.tables import UNKNOWN, Pool, cases, daily_counts
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images, properties

EPOCH = date(1970, 1, 1)
_SHARE = "review_sample_share"
_CELL = [column.name for column in daily_counts.primary_key]

Cell = tuple[int, str, str, str, str, str]


@dataclass(frozen=True)
class Case:
    """A row of `cases`. An image that has passed and is left alone needs none."""

    pool: Pool = "passed"
    hint: str = ""
    verdict: int = 0
    label: str | None = None
    category: str | None = None


def set_sample_share(tx: Transaction, share: float) -> None:
    """The API tells the workers, so that all of them draw alike."""
    tx.run(sa.delete(properties).filter_by(name=_SHARE))
    tx.run(sa.insert(properties), {"name": _SHARE, "value": str(share)})


def case_of(tx: Transaction, image: sa.Row[Any]) -> Case:
    columns = [column for column in cases.c if column is not cases.c.image]
    if image.revision and (row := tx.run(sa.select(*columns).filter_by(image=image.seq)).first()):
        return Case(**row._mapping)
    return Case("passed" if image.status == "scored" else "unjudged")


def enter(tx: Transaction, image: sa.Row[Any], result: Result) -> None:
    """Take in a new result. `image` is the row as it was before. A verdict stays."""
    pool: Pool = "unjudged"
    hint = ""
    if result.flagged:
        pool, hint = "flagged", result.hints[0].category if result.hints else "other"
    elif result.status == "scored":
        pool = "sampled" if _drawn(tx, image.id) else "passed"
    old = case_of(tx, image)
    move(tx, image, old, replace(old, pool=pool, hint=hint))


def move(tx: Transaction, image: sa.Row[Any], old: Case, new: Case) -> None:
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
    """Take images out of the counts, before they are deleted."""
    facts = images.c["received_at", "site", "device"]
    rows = tx.run(
        sa.select(*facts, *cases.c["pool", "hint", "label"])
        .outerjoin_from(images, cases)
        .where(images.c.seq.in_(seqs), images.c.flagged.is_not(None))
    )
    changes: Counter[Cell] = Counter()
    changes.subtract(_cell(row, row.pool or "passed", row.hint or "", row.label) for row in rows)
    _count(tx, changes)


def _drawn(tx: Transaction, id: str) -> bool:
    """An id is random, so it serves as the image's lot: the same however often it is scored."""
    share = tx.scalar(sa.select(properties.c.value).filter_by(name=_SHARE))
    return int(id[:8], 16) < float(share or 0) * 16**8


def _needs_row(case: Case) -> bool:
    return case.pool in ("flagged", "sampled") or case.verdict > 0


def _cell(image: sa.Row[Any], pool: str, hint: str, label: str | None) -> Cell:
    day = (image.received_at.date() - EPOCH).days
    return day, image.site or UNKNOWN, image.device or UNKNOWN, pool, hint, label or ""


def _count(tx: Transaction, changes: Counter[Cell]) -> None:
    rows = [dict(zip(_CELL, cell, strict=True), images=n) for cell, n in changes.items() if n]
    if not rows:
        return
    insert = tx.upsert(daily_counts)
    total = daily_counts.c.images + insert.excluded.images
    tx.run(insert.on_conflict_do_update(index_elements=_CELL, set_={"images": total}), rows)
    if days := {day for (day, *_), n in changes.items() if n < 0}:
        emptied = daily_counts.c.day.in_(days) & (daily_counts.c.images <= 0)
        tx.run(sa.delete(daily_counts).where(emptied))
