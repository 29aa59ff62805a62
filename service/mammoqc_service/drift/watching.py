"""Passing the waiting samples through their devices' trackers.

No lock is held while computing. Its outcome is saved only if the samples still wait, so each
counts once however many processes watch.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, partial, reduce

import numpy as np
import sqlalchemy as sa

from mammoqc.calibration.scoring import Device
from mammoqc_service.drift import silence
from mammoqc_service.drift.tables import DeviceRow, SampleRow, samples, watched
from mammoqc_service.drift.tracker import Baseline, Finding, ImageSignals, StudySignals, Tracker
from mammoqc_service.runtime import logs
from mammoqc_service.store import clock, counters, locks, workers
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.store.storage import Storage

_BATCH = 200
_MOST_BATCHES = 10  # in a round, so that the rest of upkeep gets its turn
_VISIT = timedelta(days=30)
_FACTS = images.c.site, images.c.device, images.c.study_instance_uid, images.c.received_at
_SAMPLES = sa.select(samples, *_FACTS).join(images).order_by(samples.c.seq)
_WAITING = _SAMPLES.where(samples.c.watched.is_(None))


def watch(storage: Storage) -> None:
    for _ in range(_MOST_BATCHES):
        with storage.database.read() as tx:
            # A date far ahead would push every real day out of the device's history.
            credible = images.c.received_at <= clock.trusted(tx) + clock.LONGEST_GAP
            waiting = tx.rows(SampleRow, _WAITING.where(credible).limit(_BATCH))
        arrivals = defaultdict(list)
        for row in waiting:
            arrivals[device_id(row.site, row.device)].append(row)
        for id, rows in arrivals.items():
            _track(storage, id, rows)
        if len(waiting) < _BATCH:
            return


def accept(tx: Transaction, id: str) -> bool:
    """Take the device as it is now for normal. False if there is no such device."""
    if not (device := _device(tx, id)):
        return False
    tracker = _load(tx, device)
    tracker.accept()
    tx.run(sa.delete(samples).filter_by(watched=id))
    _save(tx, id, tracker, accepted_at=tx.now)
    return True


def forget(tx: Transaction, id: str) -> bool:
    return tx.run(sa.delete(watched).filter_by(id=id)).rowcount == 1


def redate(tx: Transaction) -> int:
    return clock.pull_back(tx, watched.c.first_seen) + clock.pull_back(tx, watched.c.last_seen)


def device_id(site: str | None, device: str | None) -> str:
    """A mobile unit is one device at every site. Files that name none are told apart by site."""
    key = f"device:{device}" if device else f"site:{site or ''}"
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _track(storage: Storage, id: str, rows: Sequence[SampleRow]) -> None:
    with storage.database.read() as tx:
        device = _device(tx, id)
        tracker = _load(tx, device) if device else Tracker()
    tracker.threshold = storage.settings.drift_threshold
    was_shifted = bool(tracker.finding.shifted)
    calibration = cache(partial(_calibration, storage, rows[0].device))
    for row in rows:
        if row.model != tracker.finding.model:
            tracker.meet(row.model, calibration(row.model))
        tracker.add(_sample(row))

    taken, room = samples.c.seq.in_([row.seq for row in rows]), storage.settings.max_devices
    with storage.database.write_concurrently(locks.DRIFT) as tx:
        waiting = tx.scalar(sa.select(sa.func.count()).where(taken, samples.c.watched.is_(None)))
        if waiting < len(rows) or _device(tx, id) != device:
            return  # another process was quicker, or an operator: the next round reads again
        if device := device or _enrol(tx, id, rows[0], room):
            _save(tx, id, tracker, **_sightings(tx, device, rows, room))
            _keep(tx, id, tracker.window, rows[0].seq)
        tx.run(sa.delete(samples).where(taken, samples.c.watched.is_(None)))
    if device and was_shifted != bool(tracker.finding.shifted):
        logs.warning("device_settled" if was_shifted else "device_shifted", id=id)


def _calibration(storage: Storage, device: str | None, model: str) -> Device | None:
    with storage.database.read() as tx:
        return workers.calibrated_devices(tx, model).get(device) if device else None


def _sightings(
    tx: Transaction, device: DeviceRow, rows: Sequence[SampleRow], room: int
) -> dict[str, object]:
    times, site = [row.received_at for row in rows], rows[-1].site
    days = reduce(silence.remember, (time.toordinal() for time in times), json.loads(device.days))
    return {
        "site": site,
        "site_label": counters.device_labels(tx, site, device.device, room)[0],
        "last_seen": max(filter(None, [device.last_seen, *times])),
        "days": json.dumps(days),
    }


def _keep(tx: Transaction, id: str, window: Sequence[StudySignals], first_new: int) -> None:
    """Make the device's stored samples those of the window."""
    studies = {one.number: study.samples[0].number for study in window for one in study.samples}
    tx.run(sa.delete(samples).where(samples.c.watched == id, samples.c.seq.not_in(studies)))
    if new := [{"number": n, "first": first} for n, first in studies.items() if n >= first_new]:
        this = sa.update(samples).where(samples.c.seq == sa.bindparam("number"))
        tx.run(this.values(watched=id, study=sa.bindparam("first")), new)


def _device(tx: Transaction, id: str) -> DeviceRow | None:
    return tx.row(DeviceRow, sa.select(watched).filter_by(id=id))


def _enrol(tx: Transaction, id: str, first: SampleRow, room: int) -> DeviceRow | None:
    if tx.scalar(sa.select(sa.func.count()).select_from(watched)) >= room:
        if not (visitor := _visitor(tx)):
            return None
        forget(tx, visitor)
    blank = {"site_label": "", "days": "[]", "finding": "{}", "baseline": "{}"}
    row = {"id": id, "device": first.device, "first_seen": first.received_at, **blank}
    tx.run(sa.insert(watched), row)
    return _device(tx, id)


def _visitor(tx: Transaction) -> str | None:
    """A device that sent on few days and long ago, as with another hospital's earlier images."""
    gone = sa.select(watched.c.id, watched.c.days).where(watched.c.last_seen < tx.now - _VISIT)
    rows = tx.run(gone.order_by(watched.c.last_seen)).all()
    return next((row.id for row in rows if len(json.loads(row.days)) < silence.LEAST_DAYS), None)


def _load(tx: Transaction, device: DeviceRow) -> Tracker:
    studies = defaultdict(list)
    for row in tx.rows(SampleRow, _SAMPLES.where(samples.c.watched == device.id)):
        studies[row.study].append(_sample(row))
    return Tracker(
        Baseline.model_validate_json(device.baseline),
        Finding.model_validate_json(device.finding),
        [StudySignals(own) for own in studies.values()],
    )


def _save(tx: Transaction, id: str, tracker: Tracker, **more: object) -> None:
    finding, baseline = tracker.finding.model_dump_json(), tracker.baseline.model_dump_json()
    tx.run(sa.update(watched).filter_by(id=id).values(finding=finding, baseline=baseline, **more))


def _sample(row: SampleRow) -> ImageSignals:
    levels, features = (np.frombuffer(stored, "<f4") for stored in (row.levels, row.features))
    return ImageSignals(row.seq, row.study_instance_uid, row.model, row.score, levels, features)
