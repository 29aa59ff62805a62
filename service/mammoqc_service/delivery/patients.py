"""The patient's details, which an archive needs to file an object in her study.

They are taken only from images whose results go to an archive, and dropped as soon as the image's
file has gone and no delivery can need them. Those of an image that was reported as flagged stay for
a time, so that a dismissal can be reported too. Each value is kept as the bytes that came in,
written as Latin-1 text, so that it goes back unchanged whatever its character set.
"""

import hashlib
import json
from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from pydicom import Dataset
from pydicom.charset import convert_encodings, encode_string
from pydicom.dataelem import RawDataElement

from mammoqc.reading.attributes import term, texts
from mammoqc_service.delivery.tables import outbox
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.studies.tables import patients, studies

Patient = dict[str, str]
COPIED = (
    "PatientName",
    "PatientID",
    "IssuerOfPatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "StudyDescription",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PatientOrientation",
)
_LONGEST_BYTES = 1024


def copy(ds: Dataset) -> Patient:
    character_set = texts(ds, "SpecificCharacterSet")
    values = {keyword: _as_sent(ds, keyword, character_set) for keyword in COPIED}
    found = {keyword: value.decode("latin-1") for keyword, value in values.items() if value}
    return found | {"SpecificCharacterSet": "\\".join(character_set)}


def key(ds: Dataset, study_instance_uid: str) -> str:
    """Tells apart the patients who share a study's UID, also once their details have gone."""
    facts = [term(ds, keyword) for keyword in ("PatientID", "PatientName", "PatientBirthDate")]
    salted = json.dumps([study_instance_uid, *(fact.rstrip("^=") for fact in facts)])
    return hashlib.sha256(salted.encode()).hexdigest()[:16]


def forget(tx: Transaction, seqs: Collection[int]) -> None:
    """Delete these images' patient details, where nothing needs them any more."""
    in_study = studies.c.study_instance_uid == images.c.study_instance_uid
    awaited = sa.exists().where(
        outbox.c.study == studies.c.seq,
        outbox.c.due_at.is_not(None),
        outbox.c.series_instance_uid.is_not(None),
    )
    needed = sa.exists().where(in_study, studies.c.quiet_since.is_not(None) | awaited)
    idle = sa.exists().where(
        images.c.seq == patients.c.image, images.c.spool_key.is_(None), ~needed
    )
    tx.run(sa.delete(patients).where(patients.c.image.in_(seqs), ~patients.c.reported, idle))


def keep_for_dismissal(tx: Transaction, seqs: Collection[int]) -> None:
    tx.run(sa.update(patients).where(patients.c.image.in_(seqs)).values(reported=True))


def expire(tx: Transaction, cutoff: datetime, limit: int) -> int:
    """Stop keeping details for the dismissal of images that were scored until `cutoff`."""
    old = sa.exists().where(images.c.seq == patients.c.image, images.c.finished_at <= cutoff)
    query = sa.select(patients.c.image).where(patients.c.reported, old).limit(limit)
    if seqs := tx.run(query).scalars().all():
        tx.run(sa.update(patients).where(patients.c.image.in_(seqs)).values(reported=False))
        forget(tx, seqs)
    return len(seqs)


def forget_in_studies(tx: Transaction, seqs: Collection[int]) -> None:
    if not seqs:
        return
    uids = sa.select(studies.c.study_instance_uid).where(studies.c.seq.in_(seqs))
    members = sa.select(images.c.seq).join(patients).where(images.c.study_instance_uid.in_(uids))
    if named := tx.run(members).scalars().all():
        forget(tx, named)


def _as_sent(ds: Dataset, keyword: str, character_set: list[str]) -> bytes:
    element = ds.get_item(keyword, keep_deferred=True)
    if element is None or element.VR == "SQ":
        return b""
    if isinstance(element, RawDataElement):
        value = element.value or b""
    else:  # the reader has decoded it already
        parts = element.value if element.VM > 1 else [element.value or ""]
        value = encode_string("\\".join(map(str, parts)), convert_encodings(character_set))
    return value.rstrip(b" \0") if len(value) <= _LONGEST_BYTES else b""
