"""What a further copy of an image changes. The header that came last stands.

Intake knows a copy that has the same pixel data. Any other gets a row of its own, and `merging`
joins the two once it is decoded. Both end here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import sqlalchemy as sa

from mammoqc.reading.fingerprint import Fingerprint
from mammoqc_service.pipeline import details, erasing
from mammoqc_service.review import ledger
from mammoqc_service.store import images, jobs, results, schema, uncounted
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.locks import ImageKeys
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies.details import Details

# To keep the copy's file; to score that file too; to take its header as well.
Action = Literal["restore", "retry", "replace"]
_LAST_ARRIVAL = sa.select(sa.func.max(schema.images.c.arrival)).where(
    schema.images.c.sop_instance_uid == sa.bindparam("uid")
)


@dataclass(frozen=True)
class Copy:
    """One that has just arrived."""

    prints: Fingerprint
    columns: Mapping[str, object]  # of `images`, were it new
    noted: Details | None
    spool_key: str | None  # if its file was needed
    priority: Priority
    route: str


def action_for(known: ImageRow, copy: Fingerprint, *, damaged: bool, lost: bool) -> Action | None:
    """None for a duplicate. A `damaged` copy has a header that makes it fail."""
    if known.status == "skipped":
        return None
    if known.status != "scored":
        gone = lost or known.spool_key is None or known.reason_code == "file_lost"
        as_sent = copy.header_digest, copy.transfer_syntax
        differs = as_sent != (known.header_digest, known.transfer_syntax)
        return "replace" if gone or (differs and (known.reason_code or not damaged)) else None
    if damaged:
        return None
    if not same_header(known, copy):
        return "replace"
    if known.reason_code:  # its last rescoring failed
        return "retry"
    return "restore" if lost else None


def apply(tx: Transaction, known: ImageRow, copy: Copy, action: Action | None) -> None:
    unchanged, priority = same_header(known, copy.prints), copy.priority
    study = cast(str | None, copy.columns["study_instance_uid"])
    allowed = details.may_correct(tx, known, study, copy.noted, copy.route)
    if allowed and action and copy.spool_key:
        take_file(tx, known, copy.spool_key, copy.noted)
        if action == "replace":
            # It may have been found through a copy in another syntax, whose row keeps these two.
            other = ("identity", "transfer_syntax") if known.status == "scored" else ("identity",)
            columns = {name: value for name, value in copy.columns.items() if name not in other}
            if not unchanged:
                columns["corrected_at"], priority = tx.now, await_correction(tx, [known], copy)
            take_header(tx, known, columns, copy.noted, copy.route)
        if action != "restore":
            images.requeue(tx, schema.images.c.seq == known.seq, priority)
    elif copy.spool_key:  # such as when another sender was quicker
        erasing.discard(tx, copy.spool_key)
    elif not (action or unchanged) and details.names_another_patient(tx, known.seq, copy.noted):
        # Its header is damaged, but the pixels prove whose it is.
        details.withdraw_unsent(tx, known.study_instance_uid)
        details.correct(tx, known, copy.noted, copy.route)
        images.update(tx, known.seq, attributes_digest=copy.prints.attributes_digest)
    if unchanged:
        images.update(tx, known.seq, arrival=copy.columns["arrival"])
        details.add_archives(tx, known, copy.noted)
    jobs.promote(tx, known.seq, priority)


def possible_originals(tx: Transaction, keys: ImageKeys, copy: Copy) -> list[ImageRow]:
    """The images that a copy with unknown pixel data may prove to correct, once it is decoded."""
    return [
        other
        for other in images.with_uid(tx, keys.sop_instance_uid)
        if not same_header(other, copy.prints)
        and details.may_correct(tx, other, keys.study_instance_uid, copy.noted, copy.route)
    ]


def await_correction(tx: Transaction, originals: Sequence[ImageRow], copy: Copy) -> Priority:
    """Nothing is sent until the copy is scored, so it must not wait behind a backfill.

    Returns the copy's priority.
    """
    studies = {image.study_instance_uid for image in originals} if copy.spool_key else ()
    waiting = [details.withdraw_unsent(tx, uid) for uid in studies]
    return min(copy.priority, Priority.LIVE) if any(waiting) else copy.priority


def same_header(known: ImageRow, copy: Fingerprint | ImageRow) -> bool:
    if known.attributes_digest and copy.attributes_digest:
        return known.attributes_digest == copy.attributes_digest
    return known.header_digest == copy.header_digest  # all that 0.2.0 stored


def take_file(tx: Transaction, image: ImageRow, spool_key: str, noted: Details | None) -> None:
    erasing.give_up_files(tx, [image.seq])
    images.update(tx, image.seq, spool_key=spool_key)
    jobs.restart(tx, image.seq)
    details.restore(tx, image.seq, noted)


def take_header(
    tx: Transaction,
    image: ImageRow,
    columns: Mapping[str, object],
    noted: Details | None,
    route: str,
) -> None:
    """The image and its counts move, if it now names another study, site or device."""
    ledger.forget(tx, [image.seq])
    images.update(tx, image.seq, **columns)
    ledger.count_again(tx, [image.seq])
    uncounted.note(tx, image.seq)
    results.copy_origin(tx, images.row(tx, image.seq))
    left = image.study_instance_uid
    moved = columns["study_instance_uid"] != left
    details.correct(tx, image, noted, route, moved=moved)
    if moved and left:
        erasing.revise_studies(tx, [left])


def next_arrival(tx: Transaction, sop_instance_uid: str | None) -> int:
    """Orders the copies of one image, whatever the clock does."""
    if sop_instance_uid is None:
        return 0
    return int(tx.run(_LAST_ARRIVAL, {"uid": sop_instance_uid}).scalar() or 0) + 1
