"""Delivery metrics."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from mammoqc_service.store.database import Transaction


def collect(tx: Transaction) -> Iterator[Metric]:
    yield from ()
