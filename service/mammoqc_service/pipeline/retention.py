"""Deleting by age. An image that waits to be scored never expires."""

from datetime import timedelta

import sqlalchemy as sa

from mammoqc_service.delivery import outbox, planning
from mammoqc_service.pipeline import erasing
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import STEP, Transaction
from mammoqc_service.store.schema import audit, images, jobs, previews

_NOT_QUEUED = ~sa.exists().where(jobs.c.image == images.c.seq)


def expire(tx: Transaction, settings: Settings) -> bool:
    """Take one step. True if there may be more to do."""

    def older(key: sa.Column[int], moment: sa.Column[object], days: float) -> sa.Select[int]:
        return sa.select(key).where(moment <= tx.now - timedelta(days=days)).limit(STEP)

    done = []
    keep = {"scored": settings.keep_scored_days, "failed": settings.keep_failed_days, "skipped": 0}
    for status, days in keep.items():
        old = older(images.c.seq, images.c.finished_at, days).where(_kept(status))
        done.append(erasing.give_up_files(tx, tx.run(old).scalars().all()))
    old = older(images.c.seq, images.c.finished_at, settings.keep_results_days).where(_NOT_QUEUED)
    done.append(len(erasing.erase(tx, tx.run(old).scalars().all(), revise=False)))
    old = older(previews.c.image, previews.c.created_at, settings.keep_previews_days)
    old = old.where(~planning.may_need_preview(previews.c.image))
    done.append(tx.run(sa.delete(previews).where(previews.c.image.in_(old))).rowcount)
    old = older(audit.c.seq, audit.c.at, settings.keep_audit_days)
    done.append(tx.run(sa.delete(audit).where(audit.c.seq.in_(old))).rowcount)
    done.append(outbox.expire(tx, settings.keep_deliveries_days, STEP))
    return max(done) >= STEP


def make_room(tx: Transaction) -> bool:
    """Give up the oldest files that have been scored. False if there is none."""
    oldest = sa.select(images.c.seq).where(_kept("scored")).order_by(images.c.finished_at).limit(20)
    return erasing.give_up_files(tx, tx.run(oldest).scalars().all()) > 0


def _kept(status: str) -> sa.ColumnElement[bool]:
    return (images.c.status == status) & images.c.spool_key.is_not(None) & _NOT_QUEUED
