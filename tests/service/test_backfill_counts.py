"""A backfill says nothing of how a device is today, so it is counted apart."""

import sqlalchemy as sa

from mammoqc_service.rest import metrics
from mammoqc_service.review import overview
from mammoqc_service.store import images, jobs
from mammoqc_service.store.jobs import Priority
from testkit.bench import FAILED, FAULTY, PASSED, SKIPPED, Bench


def test_a_backfill_is_in_no_rate_and_no_alert(open_intake):
    bench = Bench(open_intake())

    def series(*names):
        lines = metrics.render(bench.storage).decode().splitlines()
        return [line for line in lines if line.startswith(tuple(f"mammoqc_{n}" for n in names))]

    bench.add(PASSED)
    before = series("images", "flags", "unjudged", "score")
    bench.add(SKIPPED, priority=Priority.BULK, PresentationIntentType="FOR PROCESSING")
    bench.add(FAILED, priority=Priority.BULK)
    awaited = bench.submit(bench.image(), Priority.BULK)
    with bench.database.write() as tx:  # whatever the priority at which it is scored
        jobs.promote(tx, awaited, Priority.AWAITED)
        images.requeue(tx, sa.column("status") == "failed", Priority.RESCORE)
    bench.score(FAULTY)

    assert series("images", "flags", "unjudged", "score") == before
    assert 'mammoqc_backfilled_total{outcome="flag",status="scored"} 2.0' in series("backfilled")
    with bench.database.read() as tx:
        live, old = (
            overview.overview(tx, "site", None, None, {}, backfill=backfill).total
            for backfill in (False, True)
        )
    assert [(total.scored, total.flagged) for total in (live, old)] == [(1, 0), (2, 2)]
