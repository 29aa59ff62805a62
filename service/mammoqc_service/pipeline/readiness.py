"""The checks behind /readyz: can an image be taken in and scored now?"""

from functools import partial

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery import destinations
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.runtime.health import Checks
from mammoqc_service.store import clock, workers
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.storage import Storage


def storage_checks(storage: Storage) -> Checks:
    def database() -> None:
        with storage.database.write_concurrently():
            pass

    return {"database": database, "spool": storage.check_spool}


def intake_checks(intake: Intake) -> Checks:
    def backlog() -> None:
        with intake.storage.database.read() as tx:
            intake.check_backlog(tx, Priority.LIVE)

    return {
        **storage_checks(intake.storage),
        "disk": intake.storage.check_space,
        "backlog": backlog,
    }


def advisory_checks(storage: Storage) -> Checks:
    """What needs a person, though images are still taken in."""

    def deliveries() -> None:
        with storage.database.read() as tx:
            if destinations.are_paused(tx):
                raise MammoqcError(destinations.PAUSE_REASON)

    return {"clock": partial(clock.check, storage.database), "deliveries": deliveries}


def check_workers(storage: Storage) -> None:
    with storage.database.read() as tx:
        if not workers.alive(tx):
            raise MammoqcError("no worker is running")
