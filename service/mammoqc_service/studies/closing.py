"""Completing the studies that have been quiet for long enough. Any number of processes can."""

import hashlib
import threading
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from mammoqc_service import logs
from mammoqc_service.delivery import planning
from mammoqc_service.settings import Settings
from mammoqc_service.storage import Storage
from mammoqc_service.store import patients
from mammoqc_service.store import studies as store
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.delivery_tables import studies
from mammoqc_service.studies import summary

_STEP = 10  # studies in one transaction, which holds up every other writer


def close_quiet(storage: Storage, stop: threading.Event) -> None:
    with storage.database.read() as tx:
        cutoff = tx.now - timedelta(seconds=storage.settings.study_quiet_seconds)
        quiet = sa.select(studies).where(studies.c.quiet_since <= cutoff)
        more = tx.run(quiet.limit(1)).first() is not None
    while more:
        with storage.database.write() as tx:
            due, tally = tx.run(quiet.order_by(studies.c.quiet_since).limit(_STEP)).all(), Tally()
            for study in due:
                _close_alone(tx, study, cutoff, storage.settings, tally)
            patients.forget_in_studies(tx, [study.seq for study in due])
            tally.save(tx)
        more = len(due) == _STEP and not stop.wait(0.01)


def _close_alone(
    tx: Transaction, study: sa.Row[Any], cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    """A study that cannot be closed must not hold up the others."""
    try:
        with tx.connection.begin_nested():
            _close(tx, study, cutoff, settings, tally)
    except Exception as error:
        logs.failure("study_not_closed", error, study=study.seq)
        store.reopen(tx, study.study_instance_uid, tx.now + timedelta(minutes=1))


def _close(
    tx: Transaction, study: sa.Row[Any], cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    uid, this = study.study_instance_uid, sa.update(studies).where(studies.c.seq == study.seq)
    members = store.members(tx, uid)
    last = max((tx.now if m.pending else m.received_at for m in members), default=cutoff)
    if last > cutoff:
        store.reopen(tx, uid, last)
        return

    covered = [(m.id, m.revision) for m in members if m.status != "skipped"]
    digest = hashlib.sha256(repr(covered).encode()).hexdigest()[:32]
    if digest == study.digest or not covered:
        tx.run(this.values(quiet_since=None))
        return
    revision = study.revision + 1
    tx.run(this.values(quiet_since=None, revision=revision, completed_at=tx.now, digest=digest))
    planning.plan(tx, planning.Revision(study.seq, uid, revision), members, settings)
    tally.add("studies", summary.outcome(members), "revised" if study.revision else "first")
