"""Giving and withdrawing verdicts. Each is appended, and none is changed."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal, Self

import sqlalchemy as sa
from pydantic import BaseModel, Field, StringConstraints

from mammoqc.result import Category
from mammoqc_service.review import ledger
from mammoqc_service.review.kinds import Label, Pool
from mammoqc_service.review.tables import verdicts
from mammoqc_service.store import images
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies import decisions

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

    def shown(self, *, notes: bool) -> Self:
        return self if notes else self.model_copy(update={"note": None})


def history(tx: Transaction, seq: int, *, notes: bool) -> list[Verdict]:
    """Newest first."""
    query = sa.select(verdicts).filter_by(image=seq).order_by(verdicts.c.number.desc())
    return [verdict.shown(notes=notes) for verdict in tx.rows(Verdict, query)]


def give(tx: Transaction, seq: int, reviewer: str, opinion: Opinion) -> None:
    """The same person's same verdict again changes nothing, so a request can be repeated."""
    image = images.row(tx, seq)
    case = ledger.state_of(tx, image)
    if case.pool == "unjudged":
        raise NotScored
    category = (opinion.category or case.hint or "other") if opinion.label == "outlier" else None
    said = {"reviewer": reviewer, "label": opinion.label, "category": category}
    said["note"] = opinion.note or None
    same = sa.select(verdicts).filter_by(image=seq, number=case.verdict, **said)
    if not tx.run(same.filter_by(revision=image.revision)).first():
        _append(tx, image, case, said)


def withdraw(tx: Transaction, seq: int, reviewer: str) -> None:
    image = images.row(tx, seq)
    case = ledger.state_of(tx, image)
    if case.label:
        _append(tx, image, case, {"reviewer": reviewer, "label": None, "category": None})


def _append(
    tx: Transaction, image: ImageRow, case: ledger.ReviewState, said: dict[str, str | None]
) -> None:
    number = case.verdict + 1
    key = {"image": image.seq, "number": number, "reviewed_at": tx.now}
    context = {"picked_by": _PICKED_BY.get(case.pool, "search"), "revision": image.revision}
    tx.run(sa.insert(verdicts), {**key, **said, **context})
    judged = replace(case, verdict=number, label=said["label"], category=said["category"])
    ledger.move(tx, image, case, judged)
    decisions.set_dismissed(tx, image, dismissed=said["label"] == "inlier")
