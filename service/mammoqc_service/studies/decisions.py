"""Storing what people decide about a study: dismissed flags, and the reasons for repeats."""

from collections.abc import Collection

import sqlalchemy as sa

from mammoqc.advice.base import Decisions, NoRepeatReason, RepeatReason
from mammoqc_service.store import uncounted
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images
from mammoqc_service.studies import state
from mammoqc_service.studies.tables import image_decisions, missing_reasons, studies

_OF_IMAGES = (
    sa.select(images.c.id, image_decisions)
    .join_from(images, image_decisions)
    .where(images.c.study_instance_uid == sa.bindparam("uid"))
)
_OF_MISSING = (
    sa.select(missing_reasons.c.view, missing_reasons.c.reason)
    .join_from(studies, missing_reasons)
    .where(studies.c.study_instance_uid == sa.bindparam("uid"))
)


def of_study(tx: Transaction, uid: str) -> Decisions:
    rows = tx.run(_OF_IMAGES, {"uid": uid}).all()
    return Decisions(
        dismissed={row.id for row in rows if row.dismissed},
        repeat_reasons={row.id: row.repeat_reason for row in rows if row.repeat_reason},
        no_repeat_reasons={row.id: row.no_repeat_reason for row in rows if row.no_repeat_reason},
        missing_reasons={row.view: row.reason for row in tx.run(_OF_MISSING, {"uid": uid})},
    )


def set_dismissed(tx: Transaction, image: ImageRow, *, dismissed: bool) -> None:
    """It is stored for a passed image too, since a verdict outlasts a rescoring."""
    was = tx.scalar(sa.select(image_decisions.c.dismissed).filter_by(image=image.seq))
    if dismissed != bool(was):
        _put(tx, image.seq, dismissed=dismissed)
        if image.flagged:
            _changed(tx, image.study_instance_uid)


def set_repeat_reason(tx: Transaction, image: ImageRow, reason: RepeatReason | None) -> None:
    _put(tx, image.seq, repeat_reason=reason)
    _changed(tx, image.study_instance_uid)


def set_no_repeat_reason(tx: Transaction, image: ImageRow, reason: NoRepeatReason | None) -> None:
    _put(tx, image.seq, no_repeat_reason=reason)
    _changed(tx, image.study_instance_uid)


def set_missing_reason(tx: Transaction, uid: str, view: str, reason: NoRepeatReason | None) -> None:
    _changed(tx, uid)  # first, since a study of tomosynthesis alone has no row until then
    study = tx.scalar(sa.select(studies.c.seq).filter_by(study_instance_uid=uid))
    tx.run(sa.delete(missing_reasons).filter_by(study=study, view=view))
    if reason:
        tx.run(sa.insert(missing_reasons), {"study": study, "view": view, "reason": reason})


def mark_counted(tx: Transaction, seqs: Collection[int]) -> set[int]:
    """Note that the metrics count these repeated images. Returns those that they did not yet."""
    if not seqs:
        return set()
    counted = sa.select(image_decisions.c.image).filter_by(repeat_counted=True)
    new = set(seqs) - set(tx.run(counted.where(image_decisions.c.image.in_(seqs))).scalars())
    for seq in new:
        _put(tx, seq, repeat_counted=True)
    return new


def _put(tx: Transaction, seq: int, **columns: object) -> None:
    upsert = tx.upsert(image_decisions).values(image=seq, **columns)
    tx.run(upsert.on_conflict_do_update(index_elements=["image"], set_=columns))


def _changed(tx: Transaction, uid: str | None) -> None:
    """The quiet time starts again, so a decision that is undone at once is never sent."""
    if uid:
        state.reopen(tx, uid, tx.now)
        uncounted.note_study(tx, uid)
