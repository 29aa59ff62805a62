"""The metrics of studies."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from mammoqc_service.store import counters
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies import state


def collect(tx: Transaction) -> Iterator[Metric]:
    yield counters.family(tx, "studies", "Studies completed or revised", ["outcome", "kind"])
    still_open = state.count_open(tx)
    yield GaugeMetricFamily("mammoqc_open_studies", "Studies that are not complete", still_open)
