"""Single values that belong to the whole installation."""

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import properties

_VALUE = sa.select(properties.c.value).filter_by(name=sa.bindparam("name"))


def get(tx: Transaction, name: str) -> str | None:
    value: str | None = tx.run(_VALUE, {"name": name}).scalar()
    return value


def put(tx: Transaction, name: str, value: str) -> None:
    upsert = tx.upsert(properties).values(name=name, value=value)
    tx.run(upsert.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def delete(tx: Transaction, name: str) -> None:
    tx.run(sa.delete(properties).filter_by(name=name))
