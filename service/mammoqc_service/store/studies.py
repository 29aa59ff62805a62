"""A study's row. It is open from a result that no revision covers until the next revision."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from mammoqc_service.store import patients
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.delivery_tables import details, outbox, studies
from mammoqc_service.store.schema import images, jobs

Member = sa.Row[Any]  # see `members`
_OBJECT = outbox.c.series_instance_uid.is_not(None)  # and not an event
_OPEN = sa.text(  # as text, which both databases take, since every result runs it
    "INSERT INTO studies (study_instance_uid, quiet_since, revision) VALUES (:uid, :since, 0) "
    "ON CONFLICT (study_instance_uid) DO UPDATE SET quiet_since = excluded.quiet_since"
).bindparams(sa.bindparam("since", type_=studies.c.quiet_since.type))


def reopen(tx: Transaction, uid: str, quiet_since: datetime) -> None:
    """Too early a time does no harm: closing goes by the arrival of the last image."""
    tx.run(_OPEN, {"uid": uid, "since": quiet_since})


def find(tx: Transaction, uid: str) -> sa.Row[Any] | None:
    return tx.run(sa.select(studies).where(studies.c.study_instance_uid == uid)).first()


def members(tx: Transaction, uid: str) -> Sequence[Member]:
    """The study's images with their details, by arrival, but for our own objects."""
    pending = sa.exists().where(jobs.c.image == images.c.seq).label("pending")
    query = (
        sa.select(images, details, pending)
        .outerjoin(details, details.c.image == images.c.seq)
        .where(images.c.study_instance_uid == uid, images.c.same_as.is_(None))
        .where(images.c.reason_code.is_distinct_from("own_result"))
    )
    return sorted(tx.run(query), key=lambda member: member.seq)


def may_be_drawn_on(image: sa.Column[int]) -> sa.Exists:
    """The image is flagged, and its study has yet to be completed for an archive."""
    return sa.exists().where(
        details.c.image == image,
        details.c.patient.is_not(None),
        images.c.seq == details.c.image,
        images.c.flagged,
        studies.c.study_instance_uid == images.c.study_instance_uid,
        studies.c.quiet_since.is_not(None),
    )


def after_correction(tx: Transaction, uid: str) -> None:
    """Make the unsent objects anew, once the study's other images have had time to come again."""
    this = studies.c.study_instance_uid == uid
    _withdraw(tx, this, _OBJECT, revise=True)
    unsettled = studies.c.quiet_since.is_not(None) | studies.c.digest.is_(None)
    tx.run(sa.update(studies).where(this, unsettled).values(quiet_since=tx.now))


def after_erasure(tx: Transaction, uids: Collection[str], *, revise: bool) -> None:
    """Take back what tells of the erased images and was not sent yet."""
    touched = studies.c.study_instance_uid.in_(uids)
    inhabited = sa.exists().where(images.c.study_instance_uid == studies.c.study_instance_uid)
    tx.run(sa.delete(studies).where(touched, ~inhabited))
    if left := list(tx.run(sa.select(studies.c.seq).where(touched)).scalars()):
        _withdraw(tx, touched, outbox.c.image.is_(None), revise=revise)
        _forget_absent_patients(tx, uids, left)
        if revise:
            tx.run(sa.update(studies).where(touched).values(quiet_since=tx.now))
        patients.forget_in_studies(tx, left)


def _forget_absent_patients(tx: Transaction, uids: Collection[str], seqs: Collection[int]) -> None:
    """The topic of a report or a key object ends in its patient's key, which goes with her."""
    keys = sa.select(details.c.patient_key).join(images)
    present = set(tx.run(keys.where(images.c.study_instance_uid.in_(uids))).scalars())
    sent = sa.select(outbox.c.seq, outbox.c.topic, outbox.c.image)
    rows = tx.run(sent.where(outbox.c.study.in_(seqs), _OBJECT)).all()
    if gone := [r.seq for r in rows if not r.image and r.topic.rpartition(":")[2] not in present]:
        tx.run(sa.delete(outbox).where(outbox.c.seq.in_(gone)))


def _withdraw(
    tx: Transaction, of: sa.ColumnElement[bool], which: sa.ColumnElement[bool], *, revise: bool
) -> None:
    """Delete unsent items. With `revise`, their study's next closing plans them again."""
    unsent = outbox.c.study.in_(sa.select(studies.c.seq).where(of)) & outbox.c.due_at.is_not(None)
    withdrawn = tx.run(sa.delete(outbox).where(unsent, which).returning(outbox.c.study)).scalars()
    if (seqs := set(withdrawn)) and revise:
        tx.run(sa.update(studies).where(studies.c.seq.in_(seqs)).values(digest=None))
