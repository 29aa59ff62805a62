"""The checks behind /readyz: can an image be taken in and scored now?"""

from mammoqc.errors import MammoqcError
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.runtime.health import Checks
from mammoqc_service.store import workers
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.storage import Storage


def storage_checks(storage: Storage) -> Checks:
    def database() -> None:
        with storage.database.write():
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


def check_workers(storage: Storage) -> None:
    with storage.database.read() as tx:
        if not workers.alive(tx):
            raise MammoqcError("no worker is running")
