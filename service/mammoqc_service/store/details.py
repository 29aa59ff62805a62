"""What intake notes of an image for later, above all who is to hear of it.

The audience is fixed as the image arrives. So a destination that is switched on hears of nothing
that came before it, even if that is scored again, and workers need none of its settings.
"""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydicom import Dataset

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading.attributes import text
from mammoqc.reading.triage import class_of
from mammoqc_service.settings import Settings
from mammoqc_service.store import patients, studies
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.delivery_tables import details
from mammoqc_service.store.jobs import Priority

Audience = dict[str, list[str]]  # for each kind of delivery, the destinations that get it
Details = dict[str, object]


def note(
    read: Header | Unjudged, ds: Dataset, priority: Priority, settings: Settings
) -> Details | None:
    """The image's row, if it needs one. Of a damaged header, `ds` is the sound start."""
    audience = _audience(ds, priority, settings)
    if isinstance(read, Unjudged) and read.status == "skipped":
        told = "image" in audience and read.reason_code != "own_result"
        return {"audience": {"image": audience["image"]}} if told else None

    header = read.header if isinstance(read, Unjudged) else read
    row: Details = {"sop_class_uid": class_of(ds) or None}
    if header.study_instance_uid and not audience.keys().isdisjoint(settings.pacs_objects):
        row["patient"] = patients.copy(ds)  # first, since reading a value decodes it for good
        row["patient_key"] = patients.key(ds, header.study_instance_uid)
    return row | {
        "accession_number": text(ds, "AccessionNumber") or None,
        "variant": _variant(header),
        "audience": audience or None,
    }


def add(tx: Transaction, seq: int, row: Details | None) -> None:
    if row:
        tx.run(sa.insert(details), {"image": seq, **row})


def replace(tx: Transaction, seq: int, row: Details | None) -> None:
    """For a copy that takes the first one's place. A backfill's takes no audience away."""
    if told := {name: value for name, value in (row or {}).items() if value}:
        upsert = tx.upsert(details).values(image=seq, **told)
        tx.run(upsert.on_conflict_do_update(index_elements=["image"], set_=told))


def correct_patient(tx: Transaction, seq: int, study_uid: str, row: Details | None) -> None:
    """An image that comes again under another patient was corrected, so her objects follow it."""
    if row and (key := row.get("patient_key")):
        other = sa.update(details).where(details.c.image == seq, details.c.patient_key != key)
        new = {name: row[name] for name in ("patient_key", "patient", "accession_number")}
        if tx.run(other.values(new)).rowcount:
            studies.after_correction(tx, study_uid)
            patients.forget(tx, [seq])


def accession_number(tx: Transaction, seq: int) -> str | None:
    query = sa.select(details.c.accession_number).where(details.c.image == seq)
    found: str | None = tx.scalar(query)
    return found


def _audience(ds: Dataset, priority: Priority, settings: Settings) -> Audience:
    backfill = priority == Priority.BULK and not settings.deliver_backfill
    if backfill or not settings.destinations or _older(ds, settings.deliver_max_age_days):
        return {}
    webhooks = [webhook.name for webhook in settings.webhooks]
    audience: Audience = dict.fromkeys(settings.pacs_objects, settings.archives)
    audience.update(dict.fromkeys(settings.webhook_events, webhooks))
    return {kind: names for kind, names in audience.items() if names}


def _older(ds: Dataset, days: float | None) -> bool:
    """A study without a date is not old. A day is added for its unknown time zone."""
    if days is None:
        return False
    date = text(ds, "StudyDate").replace(".", "")
    return len(date) == 8 and date < f"{datetime.now(UTC) - timedelta(days + 1):%Y%m%d}"


def _variant(header: Header) -> str:
    special = ("supplementary_view", "implant_displaced", "partial_view", "synthetic")
    return next((name for name in special if getattr(header, name)), "standard")
