"""What is stored of an image beyond its result, for its study's summary and deliveries."""

from datetime import date
from typing import TypedDict, cast

import sqlalchemy as sa

from mammoqc.mammogram import Header
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.filters import Index
from mammoqc_service.studies.tables import details, patients

Audience = dict[str, list[str]]  # for each kind of delivery, the destinations that get it
_AUDIENCE = sa.select(details.c.audience).where(details.c.image == sa.bindparam("seq"))


class Details(TypedDict, total=False):
    """Columns of `details` and `patients`."""

    accession_number: str | None
    study_date: date | None
    sop_class_uid: str | None
    variant: str
    audience: Audience | None
    patient_key: str | None
    patient: dict[str, str] | None


def add(tx: Transaction, seq: int, row: Details | None) -> None:
    if not row:
        return
    columns = {name: value for name, value in row.items() if name != "patient"}
    tx.run(sa.insert(details), {"image": seq, **columns})
    if patient := row.get("patient"):
        tx.run(sa.insert(patients), {"image": seq, "patient": patient})


def of(tx: Transaction, seq: int) -> Details:
    """Empty if the image has no row."""
    columns = [column for column in details.c if column is not details.c.image]
    query = sa.select(*columns, patients.c.patient).where(details.c.image == seq)
    found = tx.run(query.outerjoin(patients, patients.c.image == seq)).mappings().first()
    return cast(Details, dict(found or {}))


def put(tx: Transaction, seq: int, row: Details) -> None:
    """Columns that `row` does not name are kept."""
    if columns := {name: value for name, value in row.items() if name != "patient"}:
        _upsert(tx, details, seq, columns)
    if row.get("patient"):
        _upsert(tx, patients, seq, {"patient": row["patient"]})
    elif "patient" in row:
        tx.run(sa.delete(patients).filter_by(image=seq))


def remove(tx: Transaction, seq: int) -> None:
    for table in (details, patients):
        tx.run(sa.delete(table).filter_by(image=seq))


def stored_audience(tx: Transaction, seq: int) -> Audience:
    return tx.run(_AUDIENCE, {"seq": seq}).scalar() or {}


def accession_number(tx: Transaction, seq: int) -> str | None:
    query = sa.select(details.c.accession_number).where(details.c.image == seq)
    found: str | None = tx.scalar(query)
    return found


def with_accession_number(number: str) -> Index:
    """The images that have it."""
    return Index(details.c.image, details.c.accession_number == number)


def variant_of(header: Header) -> str:
    return header.variant or "standard"


def _upsert(tx: Transaction, table: sa.Table, seq: int, columns: dict[str, object]) -> None:
    upsert = tx.upsert(table).values(image=seq, **columns)
    tx.run(upsert.on_conflict_do_update(index_elements=["image"], set_=columns))
