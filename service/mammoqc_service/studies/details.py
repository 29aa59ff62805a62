"""What is stored of an image beyond its result, for its study's summary and deliveries."""

import sqlalchemy as sa

from mammoqc.mammogram import Header
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies.tables import details

Details = dict[str, object]  # columns of `details`


def add(tx: Transaction, seq: int, row: Details | None) -> None:
    if row:
        tx.run(sa.insert(details), {"image": seq, **row})


def replace(tx: Transaction, seq: int, row: Details | None) -> None:
    """For a copy that takes the first one's place. Values that the copy lacks are kept."""
    if given := {name: value for name, value in (row or {}).items() if value}:
        upsert = tx.upsert(details).values(image=seq, **given)
        tx.run(upsert.on_conflict_do_update(index_elements=["image"], set_=given))


def change_patient(tx: Transaction, seq: int, row: Details) -> bool:
    """False unless `row` names a patient, and the stored row names another."""
    if not (key := row.get("patient_key")):
        return False
    other = sa.update(details).where(details.c.image == seq, details.c.patient_key != key)
    new = {name: row[name] for name in ("patient_key", "patient", "accession_number")}
    return tx.run(other.values(new)).rowcount > 0


def accession_number(tx: Transaction, seq: int) -> str | None:
    query = sa.select(details.c.accession_number).where(details.c.image == seq)
    found: str | None = tx.scalar(query)
    return found


def variant_of(header: Header) -> str:
    special = ("supplementary_view", "implant_displaced", "partial_view", "synthetic")
    return next((name for name in special if getattr(header, name)), "standard")
