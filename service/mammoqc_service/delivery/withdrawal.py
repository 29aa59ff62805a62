"""Taking unsent items out of the outbox, once they are no longer true or allowed.

Each `after_` function returns the studies that lost an item, which may then be planned again.
"""

from collections.abc import Collection

import sqlalchemy as sa

from mammoqc_service.delivery.tables import outbox
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.studies.tables import details

_DICOM_OBJECT = outbox.c.series_instance_uid.is_not(None)  # and not a webhook's event


def after_correction(tx: Transaction, study: int) -> set[int]:
    return _withdraw(tx, [study], _DICOM_OBJECT)


def after_resolution(tx: Transaction, study: int, topics: Collection[str]) -> set[int]:
    """A flag that is mended or dismissed before its objects have gone out raises no issue."""
    return _withdraw(tx, [study], outbox.c.topic.in_(topics))


def move_delivered(tx: Transaction, study: int, old_key: str, new_key: str) -> None:
    """An archive moves our objects with their study, so the right patient has them already."""
    topic = sa.func.replace(outbox.c.topic, f":{old_key}", f":{new_key}")
    tx.run(sa.update(outbox).where(outbox.c.study == study, _DICOM_OBJECT).values(topic=topic))


def after_erasure(tx: Transaction, uids: Collection[str], studies: Collection[int]) -> set[int]:
    """Items about a single erased image are gone already. Those about its study go now."""
    changed = _withdraw(tx, studies, outbox.c.image.is_(None))
    _forget_absent_patients(tx, uids, studies)
    return changed


def _withdraw(tx: Transaction, studies: Collection[int], which: sa.ColumnElement[bool]) -> set[int]:
    unsent = sa.delete(outbox).where(outbox.c.study.in_(studies), outbox.c.due_at.is_not(None))
    return set(tx.run(unsent.where(which).returning(outbox.c.study)).scalars())


def _forget_absent_patients(tx: Transaction, uids: Collection[str], seqs: Collection[int]) -> None:
    """The topic of a report or a key object ends in its patient's key, which must be erased too."""
    keys = sa.select(details.c.patient_key).join(images)
    present = set(tx.run(keys.where(images.c.study_instance_uid.in_(uids))).scalars())
    sent = sa.select(outbox.c.seq, outbox.c.topic, outbox.c.image)
    rows = tx.run(sent.where(outbox.c.study.in_(seqs), _DICOM_OBJECT)).all()
    if gone := [r.seq for r in rows if not r.image and r.topic.rpartition(":")[2] not in present]:
        tx.run(sa.delete(outbox).where(outbox.c.seq.in_(gone)))
