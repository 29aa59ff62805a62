"""What is stored of an image beyond its result, for its study's summary and deliveries."""

from typing import TypedDict, cast

import sqlalchemy as sa

from mammoqc.mammogram import Header
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies.tables import details

Audience = dict[str, list[str]]  # for each kind of delivery, the destinations that get it
_AUDIENCE = sa.select(details.c.audience).where(details.c.image == sa.bindparam("seq"))


class Details(TypedDict, total=False):
    """Columns of `details`."""

    accession_number: str | None
    sop_class_uid: str | None
    variant: str
    audience: Audience | None
    patient_key: str | None
    patient: dict[str, str] | None


def add(tx: Transaction, seq: int, row: Details | None) -> None:
    if row:
        tx.run(sa.insert(details), {"image": seq, **row})


def of(tx: Transaction, seq: int) -> Details:
    """Empty if the image has no row."""
    columns = [column for column in details.c if column is not details.c.image]
    found = tx.run(sa.select(*columns).filter_by(image=seq)).mappings().first()
    return cast(Details, dict(found or {}))


def put(tx: Transaction, seq: int, row: Details) -> None:
    """Columns that `row` does not name are kept."""
    upsert = tx.upsert(details).values(image=seq, **row)
    tx.run(upsert.on_conflict_do_update(index_elements=["image"], set_=row))


def remove(tx: Transaction, seq: int) -> None:
    tx.run(sa.delete(details).filter_by(image=seq))


def stored_audience(tx: Transaction, seq: int) -> Audience:
    return tx.run(_AUDIENCE, {"seq": seq}).scalar() or {}


def accession_number(tx: Transaction, seq: int) -> str | None:
    query = sa.select(details.c.accession_number).where(details.c.image == seq)
    found: str | None = tx.scalar(query)
    return found


def variant_of(header: Header) -> str:
    special = ("supplementary_view", "implant_displaced", "partial_view", "synthetic")
    return next((name for name in special if getattr(header, name)), "standard")
