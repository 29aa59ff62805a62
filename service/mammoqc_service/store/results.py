"""Writing an image's results. Each is appended as a revision, and none is changed."""

from dataclasses import asdict, dataclass

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc.mammogram import Point
from mammoqc.result import Result
from mammoqc_service.store import operators
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import ORIGINS, categories, images, previews, results


class Turn(BaseModel, frozen=True):
    """What hangs a stored image upright with its chest wall on the left, in this order."""

    transposed: bool
    flipped_x: bool
    flipped_y: bool


@dataclass(frozen=True)
class Pictures:
    rows: int
    columns: int
    preview: bytes
    heat: bytes
    reconstruction: bytes | None = None
    turn: Turn | None = None
    nipple_line: tuple[Point, Point] | None = None


def append(
    tx: Transaction,
    image: ImageRow,
    result: Result,
    *,
    features: bytes | None,
    pictures: Pictures | None,
    decoded_digest: str | None,
) -> int:
    """Returns the new revision's number."""
    seq, revision = image.seq, image.revision + 1
    key = {"image": seq, "revision": revision, "created_at": tx.now}
    result = operators.keep_apart(tx, seq, result, revised=image.revision > 0)
    body = result.model_dump_json(exclude_computed_fields=True)
    tx.run(sa.insert(results), {**key, "status": result.status, "body": body, "features": features})
    latest = result.model_dump(include={"status", "reason_code", "flagged", "score", "model"})
    latest |= {"revision": revision, "finished_at": tx.now, "decoded_digest": decoded_digest}
    tx.run(sa.update(images).where(images.c.seq == seq), latest)
    if image.revision:
        tx.run(sa.delete(categories).where(categories.c.image == seq))
    for category in {hint.category for hint in result.hints}:
        origin = image.model_dump(include=set(ORIGINS))
        tx.run(sa.insert(categories), {"image": seq, "category": category, **origin})
    if pictures:
        if image.revision:
            tx.run(sa.delete(previews).where(previews.c.image == seq))
        turn = pictures.turn and pictures.turn.model_dump()
        tx.run(sa.insert(previews), {**key, **asdict(pictures), "turn": turn})
    return revision


def fill_in_view(tx: Transaction, image: ImageRow, view: str) -> ImageRow:
    """Give an image whose header names no view the one that its pixels show."""
    tx.run(sa.update(images).where(images.c.seq == image.seq).values(view=view))
    return image.model_copy(update={"view": view})


def has_had_status(tx: Transaction, seq: int, status: str) -> bool:
    return bool(tx.run(sa.select(results.c.image).filter_by(image=seq, status=status)).all())


def copy_origin(tx: Transaction, image: ImageRow) -> None:
    origin = image.model_dump(include=set(ORIGINS))
    tx.run(sa.update(categories).filter_by(image=image.seq), origin)


def preview_of_size(tx: Transaction, seq: int, rows: int, columns: int) -> bytes | None:
    """None if it has expired, or the stored image had another size."""
    query = sa.select(previews.c.preview).filter_by(image=seq, rows=rows, columns=columns)
    found: bytes | None = tx.scalar(query)
    return found
