"""Deleting by age, which goes by the trusted time. An image that waits never expires."""

from collections import Counter
from datetime import datetime, timedelta

import sqlalchemy as sa

from mammoqc_service.delivery import outbox, patients, planning
from mammoqc_service.pipeline import erasing
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock
from mammoqc_service.store.database import STEP, Transaction
from mammoqc_service.store.schema import audit, images, jobs, previews

_NOT_QUEUED = ~sa.exists().where(jobs.c.image == images.c.seq)


def expire(tx: Transaction, settings: Settings) -> Counter[str]:
    """Take one step. Returns how many of each kind went; after `STEP` of one there may be more."""

    def cutoff(days: float) -> datetime:
        return clock.trusted(tx) - timedelta(days=days) if days else tx.now

    def older(key: sa.Column[int], moment: sa.Column[object], days: float) -> sa.Select[int]:
        return sa.select(key).where(moment <= cutoff(days)).limit(STEP)

    gone = Counter[str]()
    keep = {"scored": settings.keep_scored_days, "failed": settings.keep_failed_days, "skipped": 0}
    for status, days in keep.items():
        old = older(images.c.seq, images.c.finished_at, days).where(_kept(status))
        gone[f"{status}_files"] = erasing.give_up_files(tx, tx.run(old).scalars().all())
    old = older(images.c.seq, images.c.finished_at, settings.keep_results_days).where(_NOT_QUEUED)
    gone["results"] = len(erasing.erase(tx, tx.run(old).scalars().all(), revise=False))
    old = older(previews.c.image, previews.c.created_at, settings.keep_previews_days)
    old = old.where(~planning.may_need_preview(previews.c.image))
    gone["previews"] = tx.run(sa.delete(previews).where(previews.c.image.in_(old))).rowcount
    old = older(audit.c.seq, audit.c.at, settings.keep_audit_days)
    gone["audit_entries"] = tx.run(sa.delete(audit).where(audit.c.seq.in_(old))).rowcount
    deliveries = cutoff(settings.keep_deliveries_days)
    gone["unsent_deliveries"] = outbox.expire_waiting(tx, deliveries, STEP)
    gone["finished_events"] = outbox.delete_finished_events(tx, deliveries, STEP)
    gone["patient_details"] = patients.expire(tx, cutoff(settings.keep_reported_days), STEP)
    return +gone


def oldest_scored_files(tx: Transaction, limit: int) -> list[str]:
    scored = sa.select(images.c.spool_key).where(_kept("scored"))
    return list(tx.run(scored.order_by(images.c.finished_at).limit(limit)).scalars())


def _kept(status: str) -> sa.ColumnElement[bool]:
    return (images.c.status == status) & images.c.spool_key.is_not(None) & _NOT_QUEUED
