"""The random sample of each radiographer's studies that reviewers look at."""

import random
from collections.abc import Sequence

import sqlalchemy as sa

from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import entries, sampled
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.filters import unindexed
from mammoqc_service.store.schema import images

MOST_LISTED = 5000


def draw(tx: Transaction, selection: Selection, size: int, drawn_by: str) -> Sequence[str]:
    """Bring the selection's sample up to `size` studies. Returns the UIDs of the new ones.

    Those that were drawn stay, so nobody can draw again until the sample is flattering.
    """
    scored = unindexed(images.c.status, "") == "scored"
    query = sa.select(images.c.study_instance_uid, entries.c.sampled).join_from(entries, images)
    studies = tx.run(
        query.where(entries.c.subject == "study", scored, *_within(tx, selection))
    ).all()
    others = [study.study_instance_uid for study in studies if not study.sampled]
    lacking = size - (len(studies) - len(others))
    chosen = random.SystemRandom().sample(others, min(max(lacking, 0), len(others)))
    for uid in chosen:
        seqs = tx.run(sa.select(images.c.seq).filter_by(study_instance_uid=uid)).scalars().all()
        rows = [{"image": seq, "drawn_at": tx.now, "drawn_by": drawn_by} for seq in seqs]
        tx.run(tx.upsert(sampled).on_conflict_do_nothing(), rows)
    return chosen


def drawn(tx: Transaction, selection: Selection) -> Sequence[int]:
    """The first images of the studies in the sample."""
    query = sa.select(entries.c.image).where(entries.c.sampled.is_not(None))
    query = query.where(*_within(tx, selection)).order_by(entries.c.day.desc())
    return tx.run(query.limit(MOST_LISTED)).scalars().all()


def _within(tx: Transaction, selection: Selection) -> list[sa.ColumnElement[bool]]:
    days = entries.c.day.between(selection.since, selection.until)
    return [days, *selection.conditions(tx, entries)]
