"""The mark of a database that holds a simulated clinic. The pages and the report show it."""

from mammoqc_service.store import properties
from mammoqc_service.store.database import Transaction

_MARK = "simulated"


def mark(tx: Transaction) -> None:
    properties.put(tx, _MARK, "true")


def is_marked(tx: Transaction) -> bool:
    return properties.get(tx, _MARK) is not None
