"""Defects that recur at one place of one detector, and so are the device's and no woman's."""

from collections.abc import Iterator
from datetime import timedelta

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily, Metric

from mammoqc.result import Result
from mammoqc_service.equipment.tables import defects
from mammoqc_service.store import clock, counters
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images

_LEAST_STUDIES = 3
_WINDOW = timedelta(days=7)
_PLACE_PIXELS = 8  # reduced JPEG 2000 gives a place only to a few pixels


def add(tx: Transaction, image: ImageRow, result: Result, max_devices: int) -> None:
    found = {
        (defect.kind, ",".join(str(n // _PLACE_PIXELS) for n in defect.from_edges))
        for defect in result.defects
    }
    grid = result.checks.get("grid_lines")
    places = [*found, *([("grid_lines", "")] if grid and grid.met is False else [])]
    if places and image.device:
        site, device = counters.device_labels(tx, image.site, image.device, max_devices)
        shared = {"image": image.seq, "site_label": site, "device_label": device, "seen_at": tx.now}
        tx.run(sa.insert(defects), [{**shared, "kind": k, "place": place} for k, place in places])


def redate(tx: Transaction) -> int:
    return clock.pull_back(tx, defects.c.seen_at)


def collect(tx: Transaction) -> Iterator[Metric]:
    study = sa.func.coalesce(images.c.study_instance_uid, images.c.id)
    # A mobile unit is one device at every site, and has one series.
    places = (
        sa.select(
            sa.func.min(defects.c.site_label).label("site"), *defects.c["device_label", "kind"]
        )
        .join_from(defects, images)
        .where(defects.c.seen_at > tx.now - _WINDOW)
        .group_by(images.c.device, *defects.c["device_label", "kind", "place"])
        .having(sa.func.count(study.distinct()) >= _LEAST_STUDIES)
    )
    text = "1 while a defect recurs at one place of the device's detector"
    gauge = GaugeMetricFamily("mammoqc_device_defect", text, labels=["site", "device", "kind"])
    for labels in sorted({tuple(row) for row in tx.run(places)}):
        gauge.add_metric(labels, 1)
    yield gauge
