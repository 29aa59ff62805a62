"""Notes on an image, apart from its verdicts. Each person has one, and changes only that."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc_service.review.tables import notes
from mammoqc_service.store.database import Transaction


class Note(BaseModel):
    author: str
    written_at: datetime
    text: str


def notes_on(tx: Transaction, seq: int) -> list[Note]:
    return tx.rows(Note, sa.select(notes).filter_by(image=seq).order_by(notes.c.written_at))


def write(tx: Transaction, seq: int, author: str, text: str) -> None:
    """An empty text removes the note."""
    tx.run(sa.delete(notes).filter_by(image=seq, author=author))
    if text:
        row = {"image": seq, "author": author, "written_at": tx.now, "text": text}
        tx.run(sa.insert(notes), row)
