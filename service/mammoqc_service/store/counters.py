"""Counters in the database, so that they are the same across processes and restarts."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from mammoqc_service.store import locks, sums
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import counters, devices

# A stored count is keyed by its bucket's upper edge. Edges can be added, but not taken away.
BUCKETS = {
    "score": (0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 6, math.inf),
    "pressure_kpa": (5, 7, 9, 11, 13, 15, 20, math.inf),
    "dose_mgy": (0.5, 1, 1.5, 2, 2.5, 3, 4.5, 6.5, math.inf),
    "stage_seconds": (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600, math.inf),
}
_VIEWS = {"CC", "MLO", "ML", "LM", "LMO", "XCCL", "XCCM"}
_THIS_DEVICE = (column == sa.bindparam(column.name) for column in devices.c)
_DEVICE = sa.select(
    sa.func.count().filter(*_THIS_DEVICE).label("known"), sa.func.count().label("total")
).select_from(devices)

Labels = tuple[str, ...]


class Count(NamedTuple):
    value: float
    created: float | None  # as a Unix time


class Tally:
    """Increments that are yet to be saved."""

    def __init__(self) -> None:
        self.amounts: defaultdict[tuple[str, Labels], float] = defaultdict(float)

    def add(self, name: str, *labels: str, amount: float = 1) -> None:
        self.amounts[name, labels] += amount

    def observe(self, name: str, value: float, *labels: str) -> None:
        edge = next(edge for edge in BUCKETS[name] if not value > edge)
        self.add(name, *labels, str(float(edge)))
        self.add(name, *labels, "sum", amount=value)

    def save(self, tx: Transaction) -> None:
        for (name, labels), amount in self.amounts.items():
            sums.add(
                tx, counters, (name, json.dumps(labels)), value=max(amount, 0)
            )  # they never fall


def family(
    tx: Transaction,
    name: str,
    text: str,
    names: Sequence[str],
    zeros: Iterable[Labels] = (),
    unsaved: Mapping[Labels, float] | None = None,
) -> CounterMetricFamily:
    """A counter as a metric.

    Prometheus's increase() misses what a series begins with. So `zeros` are shown before they
    have counted anything, and the others say when they began.
    """
    counter = CounterMetricFamily(f"mammoqc_{name}", text, labels=names)
    found = dict.fromkeys(zeros, Count(0, None)) | totals(tx, name)
    for labels, amount in (unsaved or {}).items():
        saved = found.get(labels, Count(0, None))
        found[labels] = Count(saved.value + amount, saved.created)
    for labels, count in sorted(found.items()):
        counter.add_metric(labels, count.value, count.created)
    return counter


def histogram(
    tx: Transaction, name: str, text: str, names: Sequence[str], zeros: Iterable[Labels] = ()
) -> HistogramMetricFamily:
    metric = HistogramMetricFamily(f"mammoqc_{name}", text, labels=names)
    series = {labels: {"sum": Count(0, None)} for labels in zeros}
    for labels, count in totals(tx, name).items():
        series.setdefault(labels[:-1], {})[labels[-1]] = count
    edges = [str(float(edge)) for edge in BUCKETS[name]]
    for labels, parts in sorted(series.items()):
        below = accumulate(parts[edge].value if edge in parts else 0 for edge in edges)
        buckets = list(zip([*edges[:-1], "+Inf"], below, strict=True))
        metric.add_metric(labels, buckets, parts["sum"].value)
        if created := parts["sum"].created:
            named = dict(zip(names, labels, strict=True))
            metric.add_sample(f"{metric.name}_created", named, created)
    return metric


def totals(tx: Transaction, name: str) -> dict[Labels, Count]:
    rows = tx.run(sa.select(counters).filter_by(name=name))
    return {
        tuple(json.loads(row.labels)): Count(
            row.value, row.created_at and row.created_at.timestamp()
        )
        for row in rows
    }


def device_labels(
    tx: Transaction, site: str | None, device: str | None, room: int
) -> tuple[str, str]:
    """The first `room` pairs keep their names, so senders cannot grow the label sets."""
    site, device = site or "unknown", device or "unknown"
    pair = {"site": site, "device": device}
    found = tx.run(_DEVICE, pair).one()
    if not found.known and found.total < room:
        tx.lock(locks.NEW_NAMES)
        found = tx.run(_DEVICE, pair).one()  # another writer may have been quicker
        if not found.known and found.total < room:
            tx.run(sa.insert(devices), pair)
    return (site, device) if found.known or found.total < room else ("other", "other")


def view_label(view: str | None) -> str:
    return "unknown" if view is None else view if view in _VIEWS else "other"
