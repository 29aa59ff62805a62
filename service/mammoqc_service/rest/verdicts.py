"""Verdicts and notes."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from mammoqc_service.rest.common import (
    Components,
    ImageName,
    Reader,
    Reviewer,
    Service,
    find,
    problems,
)
from mammoqc_service.review import notes, verdicts
from mammoqc_service.review.kinds import NoteText
from mammoqc_service.review.verdicts import Number, Opinion, Review
from mammoqc_service.store import audit
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction

router = APIRouter(
    prefix="/v1/images/{id}",
    tags=["review"],
    responses=problems(400, 401, 403, 404, 409, 413, 503),
    max_body_size=1 << 16,
)


class Undo(BaseModel):
    number: Number = Field(description="Of your verdict")


class OwnNote(BaseModel):
    text: NoteText = Field(description="An empty one removes your note")


@router.get("/review")
def get_review(service: Service, actor: Reader, id: ImageName) -> Review:
    """The verdict, with its history and the notes."""
    with service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        audit.record(tx, actor, "read", [image_id])
        return verdicts.review(tx, seq, image_id, notes="review" in actor.scopes)


@router.put("/review")
def give_verdict(service: Service, actor: Reviewer, id: ImageName, opinion: Opinion) -> Review:
    """Judge a scored image. Its result does not change. Sending the same again is harmless."""
    return _change(service, actor, id, lambda tx, seq: verdicts.give(tx, seq, actor.name, opinion))


@router.delete("/review")
def withdraw_verdict(
    service: Service,
    actor: Reviewer,
    id: ImageName,
    replaces: Annotated[Number | None, Query(description="The number that you saw")] = None,
) -> Review:
    """Leave the image without a verdict. The history stays."""
    return _change(
        service, actor, id, lambda tx, seq: verdicts.withdraw(tx, seq, actor.name, replaces)
    )


@router.post("/review/undo")
def undo_verdict(service: Service, actor: Reviewer, id: ImageName, undo: Undo) -> Review:
    """Take back your verdict if it is the latest. The one before it stands again, as it was."""
    return _change(
        service, actor, id, lambda tx, seq: verdicts.undo(tx, seq, actor.name, undo.number)
    )


@router.put("/note")
def write_note(service: Service, actor: Reviewer, id: ImageName, note: OwnNote) -> Review:
    """Set your own note on an image, judged or not. No verdict changes."""
    return _change(service, actor, id, lambda tx, seq: notes.write(tx, seq, actor.name, note.text))


def _change(
    service: Components, actor: Actor, id: str, change: Callable[[Transaction, int], None]
) -> Review:
    with service.database.write() as tx:
        seq, image_id = find(tx, id)
        try:
            change(tx, seq)
        except verdicts.Conflict as conflict:
            raise HTTPException(409, str(conflict)) from None
        audit.record(tx, actor, "review", [image_id])
        return verdicts.review(tx, seq, image_id, notes=True)
