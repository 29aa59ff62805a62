"""Mending the times that were written while the clock was ahead, once it is right again.

Left alone, they would hold back jobs, studies and deliveries, and keep files past their time.
The audit log keeps the times as they were written.
"""

import sqlalchemy as sa

from mammoqc_service.delivery import destinations, outbox
from mammoqc_service.drift import watching
from mammoqc_service.equipment import recurring
from mammoqc_service.review import ledger
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock, uncounted
from mammoqc_service.store.database import STEP, Transaction
from mammoqc_service.store.schema import images, jobs, previews, results, workers
from mammoqc_service.studies import state


def redate(tx: Transaction, settings: Settings) -> int:
    """Returns how many times were changed."""
    lease = settings.lease_seconds
    return (
        _redate_arrivals(tx)
        + _redate_results(tx)
        + clock.pull_back(tx, jobs.c.queued_at)
        + clock.pull_back(tx, jobs.c.due_at, where=jobs.c.lease.is_(None))
        + clock.pull_back(tx, jobs.c.due_at, lease)
        + clock.pull_back(tx, workers.c.alive_until, lease)
        + state.redate(tx)
        + outbox.redate(tx, settings.delivery_max_wait_seconds)
        + destinations.redate(tx, settings)
        + watching.redate(tx)
        + recurring.redate(tx)
    )


def _redate_arrivals(tx: Transaction) -> int:
    """Each takes the time of the next arrival, because the filters need the times in order."""
    wrong = sa.select(images.c.seq).where(images.c.received_at > tx.now + clock.TOLERANCE)
    seqs = tx.run(wrong.order_by(images.c.received_at.desc()).limit(STEP)).scalars().all()
    for seq in sorted(seqs, reverse=True):
        later = sa.select(images.c.received_at).where(images.c.seq > seq).order_by(images.c.seq)
        moment = min(tx.now, tx.scalar(later.limit(1)) or tx.now)
        ledger.forget(tx, [seq])
        tx.run(sa.update(images).where(images.c.seq == seq).values(received_at=moment))
        ledger.count_again(tx, [seq])
        uncounted.note(tx, seq)
    return len(seqs)


def _redate_results(tx: Transaction) -> int:
    wrong = sa.select(images.c.seq).where(images.c.finished_at > tx.now + clock.TOLERANCE)
    if seqs := tx.run(wrong.limit(STEP)).scalars().all():
        clock.pull_back(tx, results.c.created_at, where=results.c.image.in_(seqs))
        clock.pull_back(tx, previews.c.created_at, where=previews.c.image.in_(seqs))
        clock.pull_back(tx, images.c.finished_at, where=images.c.seq.in_(seqs))
    return len(seqs)
