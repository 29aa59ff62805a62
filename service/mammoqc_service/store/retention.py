"""Forgetting: by age, and on request. An image that waits to be scored never expires."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from mammoqc_service.review import ledger
from mammoqc_service.settings import Settings
from mammoqc_service.store import outbox, patients, studies
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import audit, garbage, images, jobs, previews

STEP = 200  # rows of each kind in one transaction, which holds up every other writer
_AT_REST = ~sa.exists().where(jobs.c.image == images.c.seq)


def expire(tx: Transaction, settings: Settings) -> bool:
    """Take one step. True if there may be more to do."""

    def older(key: sa.Column[int], moment: sa.Column[object], days: float) -> sa.Select[int]:
        return sa.select(key).where(moment <= tx.now - timedelta(days=days)).limit(STEP)

    done = []
    keep = {"scored": settings.keep_scored_days, "failed": settings.keep_failed_days, "skipped": 0}
    for status, days in keep.items():
        old = older(images.c.seq, images.c.finished_at, days).where(_kept(status))
        done.append(give_up_files(tx, tx.run(old).scalars().all()))
    old = older(images.c.seq, images.c.finished_at, settings.keep_results_days).where(_AT_REST)
    done.append(len(erase(tx, tx.run(old).scalars().all(), revise=False)))
    old = older(previews.c.image, previews.c.created_at, settings.keep_previews_days)
    old = old.where(~studies.may_be_drawn_on(previews.c.image))
    done.append(tx.run(sa.delete(previews).where(previews.c.image.in_(old))).rowcount)
    old = older(audit.c.seq, audit.c.at, settings.keep_audit_days)
    done.append(tx.run(sa.delete(audit).where(audit.c.seq.in_(old))).rowcount)
    done.append(outbox.expire(tx, settings.keep_deliveries_days, STEP))
    return max(done) >= STEP


def make_room(tx: Transaction) -> bool:
    """Give up the oldest files that have been scored. False if there is none."""
    oldest = sa.select(images.c.seq).where(_kept("scored")).order_by(images.c.finished_at).limit(20)
    return give_up_files(tx, tx.run(oldest).scalars().all()) > 0


def give_up_files(tx: Transaction, seqs: Sequence[int]) -> int:
    """Hand the images' files to the garbage, from which they are deleted until that succeeds."""
    if not seqs:
        return 0
    spooled = images.c.seq.in_(seqs) & images.c.spool_key.is_not(None)
    keys = sa.select(images.c.spool_key).where(spooled)
    tx.run(sa.insert(garbage).from_select(["spool_key"], keys))
    count = tx.run(sa.update(images).where(spooled).values(spool_key=None)).rowcount
    patients.forget(tx, seqs)
    return count


def discard(tx: Transaction, spool_key: str) -> None:
    tx.run(sa.insert(garbage), {"spool_key": spool_key})


def erase(tx: Transaction, seqs: Sequence[int], *, revise: bool = True) -> list[str]:
    """Delete images with all that is kept of them, unsent deliveries too. Gives their ids.

    With `revise`, what remains of their studies gets a new revision.
    """
    if not seqs:
        return []
    give_up_files(tx, seqs)
    ledger.forget(tx, seqs)
    facts = images.c.id, images.c.study_instance_uid
    gone = tx.run(sa.delete(images).where(images.c.seq.in_(seqs)).returning(*facts)).all()
    studies.after_erasure(tx, {image.study_instance_uid for image in gone} - {None}, revise=revise)
    return [image.id for image in gone]


def _kept(status: str) -> sa.ColumnElement[bool]:
    return (images.c.status == status) & images.c.spool_key.is_not(None) & _AT_REST
