"""Completing the studies that have been quiet for long enough. Any number of processes can."""

import hashlib
import threading
from collections.abc import Sequence
from datetime import datetime, timedelta

from mammoqc.advice.progress import StudyProgress
from mammoqc_service.delivery import patients, planning
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.storage import Storage
from mammoqc_service.studies import state
from mammoqc_service.studies.members import Member, members_of
from mammoqc_service.studies.progress import progress_of
from mammoqc_service.studies.state import StudyRow

_STEP = 10  # studies in one transaction, which blocks every other writer


def close_quiet(storage: Storage, stop: threading.Event) -> None:
    quiet_time = timedelta(seconds=storage.settings.study_quiet_seconds)
    with storage.database.read() as tx:
        cutoff = tx.now - quiet_time
        more = bool(state.quiet(tx, cutoff, 1))
    while more:
        with storage.database.write() as tx:
            cutoff = min(cutoff, tx.now - quiet_time)  # the clock may have been set back
            due, tally = state.quiet(tx, cutoff, _STEP), Tally()
            for study in due:
                _close_or_postpone(tx, study, cutoff, storage.settings, tally)
            patients.forget_in_studies(tx, [study.seq for study in due])
            tally.save(tx)
        more = len(due) == _STEP and not stop.wait(0.01)


def _close_or_postpone(
    tx: Transaction, study: StudyRow, cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    """A study that cannot be closed must not hold up the others."""
    try:
        with tx.connection.begin_nested():
            _close(tx, study, cutoff, settings, tally)
    except Exception as error:
        logs.failure("study_not_closed", error, study=study.seq)
        state.reopen(tx, study.study_instance_uid, tx.now + timedelta(minutes=1))


def _close(
    tx: Transaction, study: StudyRow, cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    uid = study.study_instance_uid
    members = members_of(tx, uid)
    arrivals = [tx.now if m.pending else m.received_at for m in members]
    # A correction that is dated in the future came while the clock was wrong.
    arrivals += [m.corrected_at for m in members if m.corrected_at and m.corrected_at <= tx.now]
    last = max(arrivals, default=cutoff)
    if last > cutoff or any(member.pending for member in members):
        state.reopen(tx, uid, last)
        return

    progress = progress_of(tx, uid, settings.site_rules)
    digest = _digest(members, progress)
    if digest == study.digest or all(member.status == "skipped" for member in members):
        state.close_unchanged(tx, study)
        return
    revision = state.close_revised(tx, study, digest)
    planning.plan(tx, planning.Revision(study.seq, uid, revision), members, settings)
    tally.add("studies", progress.outcome, "revised" if study.revision else "first")


def _digest(members: Sequence[Member], progress: StudyProgress) -> str:
    """Of the results, and of the decisions that change the advice."""
    covered: list[object] = [(m.id, m.revision) for m in members if m.status != "skipped"]
    covered += [take.result.id for take in progress.takes if take.resolution == "dismissed"]
    covered += [(left.view, left.reason) for left in progress.not_repeated]
    return hashlib.sha256(repr(covered).encode()).hexdigest()[:32]
