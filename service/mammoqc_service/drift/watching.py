"""Passing the waiting samples through their devices' trackers.

A batch is read and written in one transaction, so each sample counts once however many
processes watch.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from mammoqc.calibration import Device
from mammoqc_service import logs
from mammoqc_service.drift import silence
from mammoqc_service.drift.tables import samples, watched
from mammoqc_service.drift.tracker import Baseline, Finding, Sample, Study, Tracker
from mammoqc_service.settings import Settings
from mammoqc_service.storage import Storage
from mammoqc_service.store import counters, workers
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images

_BATCH = 40  # other writers wait meanwhile
_MOST_BATCHES = 50  # in a round, for the rest of upkeep waits too
_FACTS = images.c.site, images.c.device, images.c.study_instance_uid, images.c.received_at
_SAMPLES = sa.select(samples, *_FACTS).join(images).order_by(samples.c.seq)
_WAITING = _SAMPLES.where(samples.c.watched.is_(None))

Row = sa.Row[Any]


def watch(storage: Storage) -> None:
    for _ in range(_MOST_BATCHES):
        with storage.database.read() as tx:
            if not tx.run(_WAITING.limit(1)).all():
                return
        with storage.database.write() as tx:
            arrivals = defaultdict(list)
            for row in tx.run(_WAITING.limit(_BATCH)).all():
                arrivals[device_id(row.site, row.device)].append(row)
            calibrated = cache(partial(workers.calibrated_devices, tx))
            for id, rows in arrivals.items():
                _track(tx, id, rows, storage.settings, calibrated)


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


def device_id(site: str | None, device: str | None) -> str:
    """A mobile unit is one device at every site. Files that name none are told apart by site."""
    key = f"device:{device}" if device else f"site:{site or ''}"
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _track(
    tx: Transaction,
    id: str,
    rows: Sequence[Row],
    settings: Settings,
    calibrated: Callable[[str], dict[str, Device]],
) -> None:
    taken = samples.c.seq.in_([row.seq for row in rows])
    if not (device := _device(tx, id) or _enrol(tx, id, rows[0], settings.max_devices)):
        tx.run(sa.delete(samples).where(taken))
        return
    tracker, days = _load(tx, device), json.loads(device.days)
    tracker.threshold, was_shifted = settings.drift_threshold, bool(tracker.finding.shifted)
    for row in rows:
        if row.model != tracker.finding.model:
            tracker.meet(row.model, calibrated(row.model).get(row.device))
        tracker.add(_sample(row))
        days = silence.remember(days, row.received_at.toordinal())
    if was_shifted != bool(tracker.finding.shifted):
        logs.warning("device_settled" if was_shifted else "device_shifted", id=id)

    kept = [
        {"number": sample.number, "first": study.samples[0].number}
        for study in tracker.window
        for sample in study.samples
    ]
    numbers = [one["number"] for one in kept]
    own = (samples.c.watched == id) | taken
    tx.run(sa.delete(samples).where(own, samples.c.seq.not_in(numbers)))
    if new := [one for one in kept if one["number"] >= rows[0].seq]:
        this = sa.update(samples).where(samples.c.seq == sa.bindparam("number"))
        tx.run(this.values(watched=id, study=sa.bindparam("first")), new)
    last_seen = max(filter(None, [device.last_seen, *(row.received_at for row in rows)]))
    site = rows[-1].site
    label, _ = counters.device_labels(tx, site, device.device, settings.max_devices)
    _save(tx, id, tracker, site=site, site_label=label, last_seen=last_seen, days=json.dumps(days))


def _device(tx: Transaction, id: str) -> Row | None:
    return tx.run(sa.select(watched).filter_by(id=id)).first()


def _enrol(tx: Transaction, id: str, first: Row, room: int) -> Row | None:
    if tx.scalar(sa.select(sa.func.count()).select_from(watched)) >= room:
        return None
    blank = {"site_label": "", "days": "[]", "finding": "{}", "baseline": "{}"}
    row = {"id": id, "device": first.device, "first_seen": first.received_at, **blank}
    tx.run(sa.insert(watched), row)
    return _device(tx, id)


def _load(tx: Transaction, device: Row) -> Tracker:
    studies = defaultdict(list)
    for row in tx.run(_SAMPLES.where(samples.c.watched == device.id)):
        studies[row.study].append(_sample(row))
    return Tracker(
        Baseline.model_validate_json(device.baseline),
        Finding.model_validate_json(device.finding),
        [Study(own) for own in studies.values()],
    )


def _save(tx: Transaction, id: str, tracker: Tracker, **more: object) -> None:
    finding, baseline = tracker.finding.model_dump_json(), tracker.baseline.model_dump_json()
    tx.run(sa.update(watched).filter_by(id=id).values(finding=finding, baseline=baseline, **more))


def _sample(row: Row) -> Sample:
    levels, features = (np.frombuffer(stored, "<f4") for stored in (row.levels, row.features))
    return Sample(row.seq, row.study_instance_uid, row.model, row.score, levels, features)
