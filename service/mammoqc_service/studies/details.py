"""What is stored of an image beyond its result, for its study's summary and deliveries."""

from typing import TypedDict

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
    new = {name: row.get(name) for name in ("patient_key", "patient", "accession_number")}
    return tx.run(other.values(new)).rowcount > 0


def stored_audience(tx: Transaction, seq: int) -> Audience:
    return tx.run(_AUDIENCE, {"seq": seq}).scalar() or {}


def accession_number(tx: Transaction, seq: int) -> str | None:
    query = sa.select(details.c.accession_number).where(details.c.image == seq)
    found: str | None = tx.scalar(query)
    return found


def variant_of(header: Header) -> str:
    special = ("supplementary_view", "implant_displaced", "partial_view", "synthetic")
    return next((name for name in special if getattr(header, name)), "standard")
