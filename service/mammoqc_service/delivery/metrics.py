"""The metrics of delivery."""

from collections.abc import Collection, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from mammoqc_service.delivery import destinations, outbox
from mammoqc_service.store import counters
from mammoqc_service.store.database import Transaction


def collect(tx: Transaction, configured: Collection[str]) -> Iterator[Metric]:
    by = ["destination"]
    attempts = "Attempts to deliver, and items given up"
    yield counters.family(tx, "deliveries", attempts, [*by, "kind", "outcome"])
    size = GaugeMetricFamily("mammoqc_outbox", "Items that wait to be delivered", labels=by)
    age = GaugeMetricFamily("mammoqc_outbox_age_seconds", "The longest wait so far", labels=by)
    up = GaugeMetricFamily("mammoqc_destination_up", "0 if it was last found down", labels=by)
    states, backlog = destinations.every(tx), outbox.backlog(tx)
    for name in sorted({*configured, *backlog}):
        count, seconds = backlog.get(name, (0, 0))
        size.add_metric([name], count)
        age.add_metric([name], seconds)
        up.add_metric([name], not (name in states and states[name].failures))
    yield from (size, age, up)
