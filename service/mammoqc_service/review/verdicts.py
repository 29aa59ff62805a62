"""Giving, withdrawing and undoing verdicts. Each is appended, and none is removed."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal, Self

import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator, Field

from mammoqc.result import Category
from mammoqc_service.review import ledger
from mammoqc_service.review.kinds import FLAGS, Label, NoteText, Pool
from mammoqc_service.review.notes import Note, notes_on
from mammoqc_service.review.tables import verdicts
from mammoqc_service.store import images
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies import decisions

PickedBy = Literal["flag", "random", "search"]
_PICKED_BY: dict[Pool, PickedBy] = {**dict.fromkeys(FLAGS, "flag"), "sampled": "random"}
_CHANGED = "The verdict has changed since you saw it."
Number = Annotated[int, Field(ge=1, lt=2**31)]


class Conflict(Exception):
    """Why this cannot be done to the image as it is now."""


def _number(seen: object) -> object:
    return seen.get("number", seen) if isinstance(seen, dict) else seen


class Opinion(BaseModel):
    label: Label
    category: Category | None = Field(
        None, description="Of an outlier. Without one: the first hint's, or else `other`."
    )
    note: NoteText | None = None
    replaces: Annotated[Number | None, BeforeValidator(_number)] = Field(
        None,
        description="The verdict that you saw, whole or as its `number`, or null for none. "
        "Without this field, any verdict is replaced.",
    )


class Verdict(BaseModel):
    number: int = Field(description="Counts the image's verdicts, from 1")
    label: Label | None = Field(description="Null withdraws the verdict before it")
    category: Category | None
    note: str | None = Field(description="Shown only with the scope `review`")
    reviewer: str = Field(description="token:NAME, or user:NAME from a trusted proxy")
    reviewed_at: datetime
    undone_at: datetime | None = Field(description="Since then it counts for nothing")
    picked_by: PickedBy = Field(description="Flagged, drawn for a spot check, or neither")
    revision: int = Field(description="Of the result that was judged")

    def shown(self, *, notes: bool) -> Self:
        return self if notes else self.model_copy(update={"note": None})


class Review(BaseModel):
    """The verdict that stands, if any, every one that was given, and people's notes."""

    id: str
    number: int | None = None
    label: Label | None = None
    category: Category | None = None
    note: str | None = None
    reviewer: str | None = None
    reviewed_at: datetime | None = None
    history: list[Verdict] = Field(description="Newest first")
    notes: list[Note] = Field(description="Oldest first. Empty without the scope `review`.")


def review(tx: Transaction, seq: int, id: str, *, notes: bool) -> Review:
    history = [verdict.shown(notes=notes) for verdict in _history(tx, seq)]
    latest = _latest(history)
    standing = dict(latest) if latest and latest.label else {}
    return Review(id=id, history=history, notes=notes_on(tx, seq) if notes else [], **standing)


def give(tx: Transaction, seq: int, reviewer: str, opinion: Opinion) -> None:
    """The same person's same verdict again changes nothing, so a request can be repeated."""
    image = images.row(tx, seq)
    case = ledger.state_of(tx, image)
    if case.pool == "unjudged":
        raise Conflict("Only an image that was scored can be judged.")
    category = (opinion.category or case.hint or "other") if opinion.label == "outlier" else None
    said = {"reviewer": reviewer, "label": opinion.label, "category": category}
    said["note"] = opinion.note or None
    same = sa.select(verdicts).filter_by(image=seq, number=case.verdict, **said)
    if tx.run(same.filter_by(revision=image.revision)).first():
        return
    standing = case.verdict if case.label else None
    if "replaces" in opinion.model_fields_set and opinion.replaces != standing:
        raise Conflict(_CHANGED)
    _append(tx, image, case, said)


def withdraw(tx: Transaction, seq: int, reviewer: str, replaces: int | None = None) -> None:
    image = images.row(tx, seq)
    case = ledger.state_of(tx, image)
    if not case.label:
        return
    if replaces not in (None, case.verdict):
        raise Conflict(_CHANGED)
    _append(tx, image, case, {"reviewer": reviewer, "label": None, "category": None})


def undo(tx: Transaction, seq: int, reviewer: str, number: int) -> None:
    """What stood before it stands again, as it was. Undoing it again changes nothing."""
    history = _history(tx, seq)
    undone = next((verdict for verdict in history if verdict.number == number), None)
    if undone is None or undone.reviewer != reviewer:
        raise Conflict("You can undo only a verdict of your own.")
    if undone.undone_at:
        return
    if undone is not _latest(history):
        raise Conflict("The image was judged again since.")
    tx.run(sa.update(verdicts).filter_by(image=seq, number=number).values(undone_at=tx.now))
    image = images.row(tx, seq)
    case = ledger.state_of(tx, image)
    before = ledger.ReviewState(case.pool, case.hint)
    if last := _latest([verdict for verdict in history if verdict is not undone]):
        before = replace(before, verdict=last.number, label=last.label, category=last.category)
    _stand(tx, image, case, before)


def _history(tx: Transaction, seq: int) -> list[Verdict]:
    query = sa.select(verdicts).filter_by(image=seq).order_by(verdicts.c.number.desc())
    return tx.rows(Verdict, query)


def _latest(history: list[Verdict]) -> Verdict | None:
    return next((verdict for verdict in history if not verdict.undone_at), None)


def _append(
    tx: Transaction, image: ImageRow, case: ledger.ReviewState, said: dict[str, str | None]
) -> None:
    last = tx.scalar(sa.select(sa.func.max(verdicts.c.number)).filter_by(image=image.seq))
    number = (last or 0) + 1
    key = {"image": image.seq, "number": number, "reviewed_at": tx.now}
    context = {"picked_by": _PICKED_BY.get(case.pool, "search"), "revision": image.revision}
    tx.run(sa.insert(verdicts), {**key, **said, **context})
    judged = replace(case, verdict=number, label=said["label"], category=said["category"])
    _stand(tx, image, case, judged)


def _stand(
    tx: Transaction, image: ImageRow, old: ledger.ReviewState, new: ledger.ReviewState
) -> None:
    ledger.move(tx, image, old, new)
    decisions.set_dismissed(tx, image, dismissed=new.label == "inlier")
