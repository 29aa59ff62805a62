"""The images that have changed since the quality figures last counted their studies."""

from collections.abc import Sequence

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import image_key, images, metadata

uncounted = sa.Table("uncounted_images", metadata, image_key())
_INSERT = (  # plain SQL that both databases take: it runs for every result, and is cached
    "INSERT INTO uncounted_images (image) SELECT seq FROM images WHERE {} ON CONFLICT DO NOTHING"
)
_NOTE = sa.text(_INSERT.format("seq = :seq AND study_instance_uid IS NOT NULL"))
_NOTE_STUDY = sa.text(_INSERT.format("study_instance_uid = :uid"))


def note(tx: Transaction, seq: int) -> None:
    tx.run(_NOTE, {"seq": seq})


def note_study(tx: Transaction, uid: str) -> None:
    tx.run(_NOTE_STUDY, {"uid": uid})


def newest(tx: Transaction, limit: int) -> dict[int, str]:
    """Each image's number, with its study's UID."""
    query = sa.select(uncounted.c.image, images.c.study_instance_uid).join_from(uncounted, images)
    rows = tx.run(query.order_by(uncounted.c.image.desc()).limit(limit))
    return {row.image: row.study_instance_uid for row in rows}


def clear(tx: Transaction, seqs: Sequence[int]) -> None:
    tx.run(sa.delete(uncounted).where(uncounted.c.image.in_(seqs)))


def count(tx: Transaction, most: int) -> int:
    some = sa.select(uncounted.c.image).limit(most).subquery()
    return int(tx.scalar(sa.select(sa.func.count()).select_from(some)))
