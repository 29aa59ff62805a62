"""Completing the studies that have been quiet for long enough. Any number of processes can."""

import hashlib
import random
import threading
from collections.abc import Sequence
from datetime import datetime, timedelta

from mammoqc.advice.progress import StudyProgress
from mammoqc_service.delivery import patients, planning
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock, images, locks, uncounted
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.storage import Storage
from mammoqc_service.studies import metrics, state
from mammoqc_service.studies.members import Member, members_of
from mammoqc_service.studies.progress import progress_of
from mammoqc_service.studies.state import StudyRow

_STEP = 10  # studies in one transaction
_ROUND = 100


def close_quiet(storage: Storage, stop: threading.Event, watch: clock.Watch | None = None) -> None:
    """The `watch` should be the same in every call, so that it notices a jump of the clock."""
    watch, quiet_seconds = watch or clock.Watch(), storage.settings.study_quiet_seconds
    with storage.database.read() as tx:
        due = state.quiet(tx, cutoff := watch.ago(tx, quiet_seconds), _ROUND)
    while due:
        steps = [due[start : start + _STEP] for start in range(0, len(due), _STEP)]
        random.shuffle(steps)  # so that several processes share the work
        for studies in steps:
            cutoff = _close_some(storage, studies, cutoff, watch)
            if stop.wait(0.01 if storage.database.file else 0):  # SQLite's other writers go now
                return
        if len(due) < _ROUND:
            return
        with storage.database.read() as tx:
            due = state.quiet(tx, cutoff, _ROUND)


def _close_some(
    storage: Storage, studies: Sequence[StudyRow], cutoff: datetime, watch: clock.Watch
) -> datetime:
    """Returns the cutoff, which is earlier if the clock has been set back."""
    keys = (locks.study(study.study_instance_uid) for study in studies)
    with storage.database.write_concurrently(*keys) as tx:
        cutoff = min(cutoff, watch.ago(tx, storage.settings.study_quiet_seconds))
        due, tally = state.still_quiet(tx, studies, cutoff), Tally()
        for study in due:
            _close_or_postpone(tx, study, cutoff, storage.settings, tally)
        patients.forget_in_studies(tx, [study.seq for study in due])
        tally.save(tx)
    return cutoff


def _close_or_postpone(
    tx: Transaction, study: StudyRow, cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    """A study that cannot be closed must not hold up the others."""
    try:
        with tx.savepoint():
            _close(tx, study, cutoff, settings, tally)
    except Exception as error:
        logs.failure("study_not_closed", error, study=study.seq)
        state.reopen(tx, study.study_instance_uid, tx.now + timedelta(minutes=1))


def _close(
    tx: Transaction, study: StudyRow, cutoff: datetime, settings: Settings, tally: Tally
) -> None:
    uid = study.study_instance_uid
    members = members_of(tx, uid)
    if images.any_copy_waits(tx, members) or any(member.pending for member in members):
        state.reopen(tx, uid, tx.now)  # also for a copy in another study, which may correct this
        return
    if (last := max((_last_header_at(tx, m) for m in members), default=cutoff)) > cutoff:
        state.reopen(tx, uid, last)
        return

    uncounted.note_study(tx, uid)
    progress = progress_of(tx, uid, settings.site_rules)
    digest = _digest(members, progress)
    if digest == study.digest or all(member.status == "skipped" for member in members):
        state.close_unchanged(tx, study)
        return
    revision = state.close_revised(tx, study, digest)
    planning.plan(tx, planning.Revision(study.seq, uid, revision), members, settings)
    first = not study.revision
    metrics.count_study(tx, tally, members, progress, settings.max_devices, first=first)
    tally.add("studies", progress.outcome, "first" if first else "revised")


def _digest(members: Sequence[Member], progress: StudyProgress) -> str:
    """Of the results, and of the decisions that change the advice."""
    covered: list[object] = [(m.id, m.revision) for m in members if m.status != "skipped"]
    covered += [take.result.id for take in progress.takes if take.resolution == "dismissed"]
    covered += [(left.view, left.reason) for left in progress.not_repeated]
    return hashlib.sha256(repr(covered).encode()).hexdigest()[:32]


def _last_header_at(tx: Transaction, image: ImageRow) -> datetime:
    if image.corrected_at and image.corrected_at > tx.now + clock.TOLERANCE:
        images.update(tx, image.seq, corrected_at=tx.now)  # it came while the clock was ahead
        return tx.now
    return max(image.received_at, image.last_header_at)
