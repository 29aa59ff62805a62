"""Giving and withdrawing verdicts. Each is appended, and none is changed."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import sqlalchemy as sa
from pydantic import BaseModel, Field, StringConstraints

from mammoqc.result import Category
from mammoqc_service.review import ledger
from mammoqc_service.review.tables import Label, Pool, verdicts
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images

PickedBy = Literal["flag", "random", "search"]
_PICKED_BY: dict[Pool, PickedBy] = {"flagged": "flag", "sampled": "random"}
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")
]


class NotScored(Exception):
    """There is no result to agree or disagree with."""


class Opinion(BaseModel):
    label: Label
    category: Category | None = Field(
        None, description="Of an outlier. Without one: the first hint's, or else `other`."
    )
    note: Note | None = None


class Verdict(BaseModel):
    label: Label | None = Field(description="Null withdraws the verdict before it")
    category: Category | None
    note: str | None = Field(description="Shown only with the scope `review`")
    reviewer: str = Field(description="token:NAME, or user:NAME from a trusted proxy")
    reviewed_at: datetime
    picked_by: PickedBy = Field(description="Flagged, drawn for a spot check, or neither")
    revision: int = Field(description="Of the result that was judged")

    @classmethod
    def of(cls, row: sa.Row[Any], *, notes: bool) -> Self:
        return cls.model_validate({**row._mapping, "note": row.note if notes else None})


def history(tx: Transaction, seq: int, *, notes: bool) -> list[Verdict]:
    """Newest first."""
    query = sa.select(verdicts).filter_by(image=seq).order_by(verdicts.c.number.desc())
    return [Verdict.of(row, notes=notes) for row in tx.run(query)]


def give(tx: Transaction, seq: int, reviewer: str, opinion: Opinion) -> None:
    """The same person's same verdict again changes nothing, so a request can be repeated."""
    image = tx.run(sa.select(images).filter_by(seq=seq)).one()
    case = ledger.case_of(tx, image)
    if case.pool == "unjudged":
        raise NotScored
    category = (opinion.category or case.hint or "other") if opinion.label == "outlier" else None
    said = {"reviewer": reviewer, "label": opinion.label, "category": category}
    said["note"] = opinion.note or None
    same = sa.select(verdicts).filter_by(image=seq, number=case.verdict, **said)
    if not tx.run(same.filter_by(revision=image.revision)).first():
        _append(tx, image, case, said)


def withdraw(tx: Transaction, seq: int, reviewer: str) -> None:
    image = tx.run(sa.select(images).filter_by(seq=seq)).one()
    case = ledger.case_of(tx, image)
    if case.label:
        _append(tx, image, case, {"reviewer": reviewer, "label": None, "category": None})


def _append(
    tx: Transaction, image: sa.Row[Any], case: ledger.Case, said: dict[str, str | None]
) -> None:
    number = case.verdict + 1
    key = {"image": image.seq, "number": number, "reviewed_at": tx.now}
    context = {"picked_by": _PICKED_BY.get(case.pool, "search"), "revision": image.revision}
    tx.run(sa.insert(verdicts), {**key, **said, **context})
    judged = replace(case, verdict=number, label=said["label"], category=said["category"])
    ledger.move(tx, image, case, judged)
