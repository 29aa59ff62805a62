"""The queue. A job is claimed under a lease, and only the lease's holder can finish it."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from itertools import takewhile

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.locks import ImageKeys
from mammoqc_service.store.schema import images, jobs

_FREE = sa.select(jobs).with_for_update(skip_locked=True)  # of those that no other writer changes
_DUE = (
    _FREE.add_columns((jobs.c.alone | jobs.c.lease.is_not(None)).label("suspect"))
    .where(jobs.c.due_at <= sa.bindparam("now"))
    .order_by(jobs.c.priority, jobs.c.image)
    .limit(sa.bindparam("limit"))
)
_SEQS: sa.BindParameter[int] = sa.bindparam("seqs", expanding=True)
_LEASE = (
    sa.update(jobs)
    .where(jobs.c.image.in_(_SEQS))
    .values(attempts=jobs.c.attempts + sa.bindparam("more"))
)
_FILES = sa.select(*images.c["seq", "id", "spool_key", *ImageKeys._fields]).where(
    images.c.seq.in_(_SEQS)
)
_ANY_DUE = sa.select(jobs.c.image).where(jobs.c.due_at <= sa.bindparam("now")).limit(1)
_AHEAD = sa.select(sa.func.count()).where(jobs.c.priority <= sa.bindparam("priority"))
_CLOSE = sa.delete(jobs).filter_by(image=sa.bindparam("image"), lease=sa.bindparam("lease"))


class Priority(IntEnum):
    """Lowest first. The numbers are stored."""

    AWAITED = 10
    LIVE = 20
    BULK = 30
    RESCORE = 40


@dataclass(frozen=True)
class Job:
    image: int
    image_id: str
    spool_key: str
    lease: str
    attempts: int  # this one included
    alone: bool
    queued_at: datetime
    claimed_at: datetime
    priority: int
    keys: ImageKeys


def enqueue(tx: Transaction, image: int, priority: Priority) -> None:
    times = {"queued_at": tx.now, "due_at": tx.now}
    new = {"image": image, "priority": priority, "attempts": 0, "alone": False, **times}
    tx.run(sa.insert(jobs), new)


def promote(tx: Transaction, image: int, priority: Priority) -> None:
    behind = (jobs.c.image == image) & (jobs.c.priority > priority)
    tx.run(sa.update(jobs).where(behind).values(priority=priority))


def restart(tx: Transaction, image: int) -> None:
    """The file was replaced, so the worker that holds the job must not finish it."""
    fresh = {"lease": None, "attempts": 0, "alone": False, "due_at": tx.now}
    tx.run(sa.update(jobs).where(jobs.c.image == image), fresh)


def cancel(tx: Transaction, image: int) -> None:
    tx.run(sa.delete(jobs).where(jobs.c.image == image))


def backlog(tx: Transaction, priority: Priority) -> int:
    """The jobs that count against this priority. A backfill cannot block live images."""
    return int(tx.run(_AHEAD, {"priority": max(priority, Priority.LIVE)}).scalar_one())


def any_due(tx: Transaction) -> bool:
    return tx.run(_ANY_DUE, {"now": tx.now}).first() is not None


def claim(tx: Transaction, limit: int, seconds: float, *, idle: bool) -> list[Job]:
    """Count the attempt before it is made, so that a file that kills workers reaches the limit.

    The jobs of a crashed worker go one at a time to an `idle` worker. If that one crashes too,
    no other image is affected.
    """
    due = tx.run(_DUE, {"now": tx.now, "limit": limit}).all()
    taken = list(takewhile(lambda row: not row.suspect, due)) or (due[:1] if idle else [])
    if not taken:
        return []
    first, seqs = taken[0], [row.image for row in taken]
    lease, alone = uuid.uuid4().hex, bool(first.suspect)
    # A crash during a batch does not count against any one image in it.
    more = 1 - first.attempts if alone and not first.alone else 1
    until = tx.now + timedelta(seconds=seconds)
    tx.run(_LEASE, {"seqs": seqs, "more": more, "lease": lease, "alone": alone, "due_at": until})
    # Only now that the jobs are locked: until then a new copy could replace the file.
    files = {row.seq: row for row in tx.run(_FILES, {"seqs": seqs})}
    return [
        Job(
            row.image,
            file.id,
            file.spool_key,
            lease,
            row.attempts + more,
            alone,
            row.queued_at,
            tx.now,
            row.priority,
            ImageKeys(file.study_instance_uid, file.sop_instance_uid, file.identity),
        )
        for row in taken
        for file in [files[row.image]]
    ]


def renew(tx: Transaction, claimed: Collection[Job], seconds: float) -> None:
    if claimed:
        own = _FREE.with_only_columns(jobs.c.image).where(sa.or_(*map(_leased, claimed)))
        until = tx.now + timedelta(seconds=seconds)
        tx.run(sa.update(jobs).where(jobs.c.image.in_(own.correlate(None))).values(due_at=until))


def release(tx: Transaction, job: Job, delay: float, *, tried: bool) -> None:
    """Put a job back. An outage that kept it from being `tried` costs it no attempt."""
    due_at = tx.now + timedelta(seconds=delay)
    attempts = job.attempts if tried else job.attempts - 1
    tx.run(sa.update(jobs).where(_leased(job)).values(lease=None, due_at=due_at, attempts=attempts))


def close(tx: Transaction, job: Job) -> bool:
    """False if the lease has passed to another worker, or the image was erased."""
    return tx.run(_CLOSE, {"image": job.image, "lease": job.lease}).rowcount == 1


def _leased(job: Job) -> sa.ColumnElement[bool]:
    return (jobs.c.image == job.image) & (jobs.c.lease == job.lease)
