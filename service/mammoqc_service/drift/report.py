"""What is known of each device, for REST and for the metrics."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric
from pydantic import BaseModel, Field

from mammoqc_service.drift.silence import silent_from
from mammoqc_service.drift.tables import DeviceSummary, watched
from mammoqc_service.drift.tracker import Finding
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Transaction

State = Literal["silent", "shifted", "new", "learning", "steady"]
CONDITIONS = ("silent", "shifted", "new", "learning")
_LIST = sa.select(*(column for column in watched.c if column is not watched.c.baseline))


class DeviceReport(BaseModel):
    id: str
    device: str | None = Field(description="Null for a site's files that name no device")
    site: str | None = Field(description="Of its last image")
    state: State = Field(description="The first of the next four that holds, or else `steady`")
    silent: bool = Field(description="It has missed more working days than is its habit")
    shifted: bool = Field(description="Its recent images differ from its baseline")
    new: bool = Field(description="It appeared lately, and the model is not calibrated for it")
    learning: bool = Field(description="It has sent too few studies for a shift to show")
    calibrated: bool
    model: str | None
    distances: dict[str, float] = Field(
        description="From the baseline, by signal, in standard deviations of chance"
    )
    movements: dict[str, float] = Field(
        description="Of each grey level and the score, in standard deviations between studies"
    )
    baseline_studies: int
    recent_studies: int
    first_seen: datetime | None
    last_seen: datetime | None
    silent_from: datetime | None = Field(description="When it is silent, unless it sends first")
    accepted_at: datetime | None
    site_label: str = Field(exclude=True)


def devices(tx: Transaction, settings: Settings, id: str | None = None) -> list[DeviceReport]:
    query = _LIST if id is None else _LIST.where(watched.c.id == id)
    rows = tx.rows(DeviceSummary, query.order_by(watched.c.site_label, watched.c.device))
    return [_report(row, settings, tx.now) for row in rows]


def collect(tx: Transaction, settings: Settings) -> Iterator[Metric]:
    def gauge(name: str, text: str, *more: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"mammoqc_{name}", text, labels=["site", "device", *more])

    drift = gauge("drift", "1 while the device is in this condition", "condition")
    distance = gauge("drift_distance", "Of recent images from the baseline", "signal")
    calibrated = gauge("device_calibrated", "1 if the model is calibrated for the device")
    last_seen = gauge("device_last_image_timestamp_seconds", "When its last scored image came")
    # Files that name no device can share their labels, once those have run out.
    named = {(one.site_label, one.device or "unknown"): one for one in devices(tx, settings)}
    for labels, one in named.items():
        for condition in CONDITIONS:
            drift.add_metric([*labels, condition], getattr(one, condition))
        for signal, value in one.distances.items():
            distance.add_metric([*labels, signal], value)
        if one.model:  # unknown for a device that has sent nothing since drift was watched
            calibrated.add_metric(labels, one.calibrated)
        if one.last_seen:
            last_seen.add_metric(labels, one.last_seen.timestamp())
    yield from (drift, distance, calibrated, last_seen)
    text = "The distance at which a device has shifted"
    yield GaugeMetricFamily("mammoqc_drift_threshold", text, settings.drift_threshold)


def _report(row: DeviceSummary, settings: Settings, now: datetime) -> DeviceReport:
    finding = Finding.model_validate_json(row.finding)
    least = settings.drift_silent_days_by_device.get(row.device or "", settings.drift_silent_days)
    day = silent_from(json.loads(row.days), least)
    due = datetime.combine(date.fromordinal(day), time(), UTC) if day else None
    lately = row.first_seen and now < row.first_seen + timedelta(settings.drift_new_days)
    conditions = {
        "silent": bool(due and now >= due),
        "shifted": bool(finding.shifted),
        "new": bool(lately and not finding.calibrated and not row.accepted_at),
        "learning": not finding.distances and not finding.shifted,
    }
    state = next((name for name in CONDITIONS if conditions[name]), "steady")
    return DeviceReport.model_validate(
        {**dict(row), **finding.model_dump(), **conditions, "state": state, "silent_from": due}
    )
