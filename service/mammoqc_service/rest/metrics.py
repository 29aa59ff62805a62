"""/metrics, read from the database: every API process gives the whole installation's figures."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mammoqc.result import KINDS
from mammoqc_service.delivery import metrics as delivery
from mammoqc_service.drift import report as drift
from mammoqc_service.equipment import recurring
from mammoqc_service.errors import Unavailable
from mammoqc_service.runtime.health import NO_ANSWER, OK
from mammoqc_service.store import clock, counters, workers
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.schema import jobs
from mammoqc_service.store.storage import Storage
from mammoqc_service.studies import metrics as studies

_ROUTES = ("dicom", "dicomweb", "rest")
_OUTCOMES = (("scored", "pass"), ("scored", "flag"), ("failed", "unjudged"))


def render(storage: Storage, checks: Mapping[str, str] | None = None) -> bytes:
    """`checks` are the answers of the health checks of the database and the spool."""
    registry = CollectorRegistry()
    registry.register(_Collector(storage, checks or {}))
    return generate_latest(registry)


class _Collector(Collector):
    def __init__(self, storage: Storage, checks: Mapping[str, str]) -> None:
        self._storage, self._checks = storage, checks

    def collect(self) -> list[Metric]:
        database, spool = (self._checks.get(name, OK) for name in ("database", "spool"))
        found: list[Metric] = []
        if database == OK:
            with suppress(Unavailable):
                self._storage.save_counts()
        if database != NO_ANSWER:  # one that is full or read-only can still be read
            with suppress(Unavailable):
                found = self._read()
        text = "1 if the database can be read and written"
        return [
            GaugeMetricFamily("mammoqc_database_up", text, database == OK and bool(found)),
            GaugeMetricFamily("mammoqc_spool_up", "1 if the spool can be reached", spool == OK),
            *found,
        ]

    def _read(self) -> list[Metric]:
        with self._storage.database.read() as tx:
            found = [*_counts(tx, self._storage.unsaved_refusals()), *_state(tx)]
            found += [
                *studies.collect(tx),
                *delivery.collect(tx, self._storage.settings.destinations),
            ]
            found += drift.collect(tx, self._storage.settings)
            found += recurring.collect(tx)
        return found


def _counts(tx: Transaction, unsaved_refusals: Mapping[counters.Labels, float]) -> Iterator[Metric]:
    counter, histogram = partial(counters.family, tx), partial(counters.histogram, tx)
    kinds = product(_ROUTES, ["new", "duplicate"])
    yield counter("received", "Images acknowledged", ["route", "kind"], kinds)
    causes = product(_ROUTES, ["backlog", "database", "disk", "spool"])
    text = "Images, connections and requests turned away"
    yield counter("refused", text, ["route", "cause"], causes, unsaved_refusals)

    source = ["site", "device"]
    views = {labels[:3] for labels in counters.totals(tx, "images") if labels[3] == "scored"}
    outcomes = ((*view, *outcome) for view in views for outcome in _OUTCOMES)
    text = "Images that reached a status"
    yield counter("images", text, [*source, "view", "status", "outcome"], outcomes)
    categories = ((*view, category) for view in views for category in KINDS)
    text = "Flagged images, by their best hint"
    yield counter("flags", text, [*source, "view", "category"], categories)
    yield counter("unjudged", "Skipped and failed images", [*source, "status", "reason_code"])
    text = "Images of backfills that reached a status. The counts above leave them out."
    yield counter("backfilled", text, ["status", "outcome"], _OUTCOMES)
    statuses = product(["scored", "skipped", "failed"])
    yield counter("rescored", "Attempts after an image's first result", ["status"], statuses)

    yield histogram("score", "Combined scores", source)
    stages = product(["queue", "decode", "score", "total"])
    yield histogram("stage_seconds", "Time that an image spent in each stage", ["stage"], stages)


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

    text = "How far the clock is ahead of the trusted time"
    yield GaugeMetricFamily("mammoqc_clock_offset_seconds", text, clock.offset(tx).total_seconds())

    alive = workers.alive(tx)
    yield GaugeMetricFamily("mammoqc_workers", "Workers that are making progress", alive.total())
    models = GaugeMetricFamily(
        "mammoqc_model_workers", "The same, by what they run", labels=["model", "provider"]
    )
    for labels, count in sorted(alive.items()):
        models.add_metric(labels, count)
    yield models
    if share := workers.flag_share(tx):
        text = "The share of ordinary images that the model is set to flag"
        yield GaugeMetricFamily("mammoqc_expected_flag_ratio", text, share)
