"""/metrics, read from the database: every API process gives the whole installation's figures."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from mammoqc_service.delivery import metrics as delivery
from mammoqc_service.errors import Unavailable
from mammoqc_service.storage import Storage
from mammoqc_service.store import counters, workers
from mammoqc_service.store.counters import Labels
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.schema import jobs

COUNTERS = {
    "received": ("Images acknowledged", ["route", "kind"]),
    "refused": ("Images, connections and requests turned away", ["route", "cause"]),
    "images": ("Images that reached a status", ["site", "device", "view", "status", "outcome"]),
    "flags": ("Flagged images, by their best hint", ["site", "device", "view", "category"]),
    "unjudged": ("Skipped and failed images", ["site", "device", "status", "reason_code"]),
    "rescored": ("Results after an image's first", ["status"]),
}
HISTOGRAMS = {
    "score": ("Combined scores", ["site", "device"]),
    "stage_seconds": ("Time that an image spent in each stage", ["stage"]),
}


def render(storage: Storage) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(storage))
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def collect(self) -> list[Metric]:
        with suppress(Unavailable):  # a database that is full can still be read
            self._storage.save_counts()
        try:
            with self._storage.database.read() as tx:
                found = [*_counts(tx), *_state(tx), *delivery.collect(tx)]
        except Unavailable:
            found = []
        up = GaugeMetricFamily("mammoqc_database_up", "1 if the database answers", bool(found))
        return [up, *found]


def _counts(tx: Transaction) -> Iterator[Metric]:
    totals = counters.totals(tx)
    for name, (text, names) in COUNTERS.items():
        counter = CounterMetricFamily(f"mammoqc_{name}", text, labels=names)
        for labels, value in sorted(totals[name].items()):
            counter.add_metric(labels, value)
        yield counter
    for name, (text, names) in HISTOGRAMS.items():
        histogram = HistogramMetricFamily(f"mammoqc_{name}", text, labels=names)
        series: defaultdict[Labels, dict[str, float]] = defaultdict(dict)
        for labels, value in totals[name].items():
            series[labels[:-1]][labels[-1]] = value
        edges = [str(float(edge)) for edge in counters.BUCKETS[name]]
        for labels, parts in sorted(series.items()):
            below = accumulate(parts.get(edge, 0) for edge in edges)
            buckets = list(zip([*edges[:-1], "+Inf"], below, strict=True))
            histogram.add_metric(labels, buckets, parts["sum"])
        yield histogram


def _state(tx: Transaction) -> Iterator[Metric]:
    by = ["priority"]
    backlog = GaugeMetricFamily("mammoqc_backlog", "Images waiting or being scored", labels=by)
    age = GaugeMetricFamily("mammoqc_backlog_age_seconds", "The longest wait so far", labels=by)
    query = sa.select(jobs.c.priority, sa.func.count(), sa.func.min(jobs.c.queued_at))
    waiting: dict[int, tuple[Any, ...]] = {
        row[0]: tuple(row[1:]) for row in tx.run(query.group_by(jobs.c.priority)).all()
    }
    for priority in Priority:
        count, since = waiting.get(priority, (0, tx.now))
        backlog.add_metric([priority.name.lower()], count)
        age.add_metric([priority.name.lower()], (tx.now - since).total_seconds())
    yield from (backlog, age)

    alive = workers.alive(tx)
    yield GaugeMetricFamily("mammoqc_workers", "Workers that are making progress", alive.total())
    models = GaugeMetricFamily(
        "mammoqc_model_workers", "The same, by what they run", labels=["model", "provider"]
    )
    for labels, count in sorted(alive.items()):
        models.add_metric(labels, count)
    yield models
