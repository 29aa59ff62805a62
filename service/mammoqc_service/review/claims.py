"""Which image each reviewer has open, so that no two are handed the same study.

A claim forbids nothing, and lapses unless it is renewed.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta

import sqlalchemy as sa

from mammoqc_service.review.tables import cases, claims
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images

LAPSES_AFTER = timedelta(seconds=90)
_STUDY = sa.func.coalesce(images.c.study_instance_uid, images.c.id).label("study")


@dataclass(frozen=True)
class Holder:
    reviewer: str
    tab: str  # tells apart the people who share a name, as all do while no token is set


def claim(tx: Transaction, holder: Holder, seq: int) -> str | None:
    """Take this image in place of the last, or return the reviewer who has its study open."""
    release(tx, holder)
    study = tx.scalar(sa.select(_STUDY).where(images.c.seq == seq))
    if not (other := _reviewers_by_study(tx).get(study)):
        tx.run(sa.insert(claims), {**asdict(holder), "image": seq, "renewed_at": tx.now})
    return other


def claim_first(
    tx: Transaction, holder: Holder, seqs: Sequence[int], *, open_only: bool
) -> tuple[int, str] | None:
    """The number and id of the newest of these images.

    With `open_only`, it has no verdict and nobody else has its study open.
    """
    release(tx, holder)
    taken = _reviewers_by_study(tx)
    query = sa.select(images.c.seq, images.c.id, _STUDY, cases.c.label).outerjoin(cases)
    for image in tx.run(query.where(images.c.seq.in_(seqs)).order_by(images.c.seq.desc())).all():
        if not (open_only and (image.label or image.study in taken)):
            claim(tx, holder, image.seq)
            return image.seq, image.id
    return None


def release(tx: Transaction, holder: Holder) -> None:
    """Lapsed claims go too, and those from a time that only a wrong clock could write."""
    live = claims.c.renewed_at.between(tx.now - LAPSES_AFTER, tx.now + LAPSES_AFTER)
    own = (claims.c.reviewer == holder.reviewer) & (claims.c.tab == holder.tab)
    tx.run(sa.delete(claims).where(own | ~live))


def _reviewers_by_study(tx: Transaction) -> dict[str, str]:
    query = sa.select(_STUDY, claims.c.reviewer).join_from(claims, images)
    return {row.study: row.reviewer for row in tx.run(query)}
