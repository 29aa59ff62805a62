"""What intake notes of an image for its study and for delivery."""

from datetime import date

from pydicom import Dataset

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading.attributes import text
from mammoqc.reading.triage import class_of
from mammoqc_service.delivery import patients, withdrawal
from mammoqc_service.delivery.audience import audience_of, includes_archive, union
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies import details, state
from mammoqc_service.studies.details import Audience, Details


def note(
    read: Header | Unjudged,
    ds: Dataset,
    route: str,
    priority: Priority,
    settings: Settings,
    today: date,
) -> Details | None:
    """The image's details, if it needs any. Of a damaged header, `ds` is the readable start."""
    audience = audience_of(ds, route, priority, settings, today)
    if isinstance(read, Unjudged) and read.status == "skipped":
        announced = "image" in audience and read.reason_code != "own_result"
        return {"audience": {"image": audience["image"]}} if announced else None

    header = read.header if isinstance(read, Unjudged) else read
    row: Details = {"sop_class_uid": class_of(ds) or None}
    if header.study_instance_uid and settings.archives:
        row["patient"] = patients.copy(ds)  # first, since reading a value decodes it for good
        row["patient_key"] = patients.key(ds, header.study_instance_uid)
    return row | {
        "accession_number": text(ds, "AccessionNumber") or None,
        "variant": details.variant_of(header),
        "audience": audience or None,
    }


def add(tx: Transaction, seq: int, noted: Details | None) -> None:
    if noted:
        details.add(tx, seq, _to_store(noted, {}))


def replace(tx: Transaction, seq: int, noted: Details | None) -> None:
    """A copy can add destinations to the first one's audience, and takes none away."""
    if noted:
        details.replace(tx, seq, _to_store(noted, details.stored_audience(tx, seq)))


def correct_patient(
    tx: Transaction, seq: int, study_uid: str | None, noted: Details | None
) -> None:
    """An image that comes again under another patient was corrected, so its objects follow."""
    if not (study_uid and noted and details.change_patient(tx, seq, noted)):
        return
    if study := state.find(tx, study_uid):
        changed = withdrawal.after_correction(tx, study.seq)
        state.require_revision(tx, changed)
        # Wait, so that the study's other images have time to come again too.
        if changed or study.quiet_since or study.digest is None:
            state.restart_quiet_time(tx, [study.seq])
    patients.forget(tx, [seq])


def _to_store(noted: Details, earlier: Audience) -> Details:
    """The patient's details are stored only if an archive is to get objects."""
    audience = union(earlier, noted.get("audience") or {})
    row = noted | {"audience": audience or None}
    return row if includes_archive(audience) else row | {"patient": None, "patient_key": None}
