"""What intake notes of an image for its study and for delivery."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import cast

from pydicom import Dataset

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading.attributes import text
from mammoqc.reading.triage import class_of
from mammoqc_service.delivery import patients, withdrawal
from mammoqc_service.delivery.audience import audience_of, includes_archive, union
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies import details, state
from mammoqc_service.studies.details import Details
from mammoqc_service.studies.members import members_of

_NO_PATIENT: Details = {"patient": None, "patient_key": None}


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
        "study_date": _study_date(ds),
        "variant": details.variant_of(header),
        "audience": audience or None,
    }


def _study_date(ds: Dataset) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text(ds, "StudyDate").replace(".", "-"))  # dots in old files
    return None


def add(
    tx: Transaction, seq: int, noted: Details | None, originals: Sequence[ImageRow] = ()
) -> None:
    """If it may be a correction of one of the `originals`, their archives need its patient."""
    if noted:
        stored = [noted, *(details.of(tx, image.seq) for image in originals)]
        wanted = any(map(_for_archives, stored))
        details.add(tx, seq, noted if wanted else noted | _NO_PATIENT)


def restore(tx: Transaction, seq: int, noted: Details | None) -> None:
    """The patient's details may have gone with the file that a copy now replaces."""
    stored = details.of(tx, seq)
    if noted and noted.get("patient") and noted.get("patient_key") == stored.get("patient_key"):
        details.put(tx, seq, {"patient": noted["patient"]})


def may_correct(
    tx: Transaction, image: ImageRow, study_uid: str | None, noted: Details | None, route: str
) -> bool:
    """Whether a copy that names this study can be the same image.

    An upload, which may have been anonymised, takes no image out of an archive's study.
    """
    if study_uid == image.study_instance_uid:
        return True
    if route != "rest":
        return study_uid is not None
    had, may_have = map(_for_archives, (details.of(tx, image.seq), noted))
    return study_uid is not None and image.route == "rest" and (may_have or not had)


def correct(
    tx: Transaction, image: ImageRow, noted: Details | None, route: str, *, moved: bool = False
) -> None:
    """A copy can add destinations to the first one's audience, and takes none away."""
    if not noted:
        return
    old = details.of(tx, image.seq)
    if route == "rest" and _is_unknown_to_archives(old, noted):
        names = ("patient", "patient_key", "accession_number", "study_date")
        kept = {name: old.get(name) for name in names}
        noted = noted | cast(Details, kept)
    audience = union(old.get("audience") or {}, noted.get("audience") or {})
    new = noted | {"audience": audience or None}
    details.put(tx, image.seq, new if includes_archive(audience) else new | _NO_PATIENT)
    uid, was, now = image.study_instance_uid, old.get("patient_key"), noted.get("patient_key")
    if moved or not (uid and was and now and was != now and (study := state.find(tx, uid))):
        return
    if all(member.patient_key != was for member in members_of(tx, uid)):
        withdrawal.move_delivered(tx, study.seq, was, now)


def _is_unknown_to_archives(old: Details, upload: Details) -> bool:
    """An upload with another Patient ID, such as an anonymised copy, must create no patient."""
    had, may_have = map(_for_archives, (old, upload))
    ids = {(row.get("patient") or {}).get("PatientID", "").strip() for row in (old, upload)}
    return had and not may_have and len(ids) > 1


def names_another_patient(tx: Transaction, seq: int, noted: Details | None) -> bool:
    keys = {(noted or {}).get("patient_key"), details.of(tx, seq).get("patient_key")}
    return len(keys - {None}) > 1


def add_archives(tx: Transaction, image: ImageRow, noted: Details | None) -> None:
    """An upload that then comes from an archive is now known to be stored there."""
    if image.route != "rest" or not _for_archives(noted):
        return
    if _for_archives(details.of(tx, image.seq)):
        return
    correct(tx, image, noted, image.route)
    if image.study_instance_uid:
        state.reopen(tx, image.study_instance_uid, tx.now)
        if study := state.find(tx, image.study_instance_uid):
            state.require_revision(tx, [study.seq])


def withdraw_unsent(tx: Transaction, study_uid: str | None) -> bool:
    """Take back the unsent objects, to be made anew. True if the study has any to come."""
    if not (study_uid and (study := state.find(tx, study_uid))):
        return False
    withdrawn = withdrawal.after_correction(tx, study.seq)
    state.require_revision(tx, withdrawn)
    state.restart_quiet_time(tx, withdrawn)
    return bool(withdrawn or study.quiet_since)


def _for_archives(row: Details | None) -> bool:
    return includes_archive((row or {}).get("audience") or {})
