"""What a further copy of an image changes. The header that came last stands.

Intake knows a copy that has the same pixel data. Any other gets a row of its own, and `merging`
joins the two once it is decoded. Both end here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from mammoqc_service.pipeline import details, erasing
from mammoqc_service.pipeline.fingerprint import Fingerprint
from mammoqc_service.review import ledger
from mammoqc_service.store import images, jobs, results, schema
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies.details import Details

# To keep the copy's file; to score that file too; to take its header as well.
Action = Literal["restore", "retry", "replace"]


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
    if action and copy.spool_key:
        take_file(tx, known, copy.spool_key, copy.noted)
        if action == "replace":
            # It may have been found through a copy in another syntax, whose row keeps these two.
            other = ("identity", "transfer_syntax") if known.status == "scored" else ("identity",)
            columns = {name: value for name, value in copy.columns.items() if name not in other}
            if not unchanged:
                columns["corrected_at"], priority = tx.now, _hold(tx, known, priority)
            take_header(tx, known, columns, copy.noted, copy.route)
        if action != "restore":
            images.requeue(tx, schema.images.c.seq == known.seq, priority)
    elif copy.spool_key:  # another sender was quicker
        erasing.discard(tx, copy.spool_key)
    elif not (action or unchanged) and details.names_another_patient(tx, known.seq, copy.noted):
        _hold(tx, known, priority)  # its header is damaged, but the pixels prove whose it is
        details.correct(tx, known, copy.noted, copy.route)
        images.update(tx, known.seq, attributes_digest=copy.prints.attributes_digest)
    if unchanged:
        images.update(tx, known.seq, arrival=copy.columns["arrival"])
        details.add_archives(tx, known, copy.noted)
    jobs.promote(tx, known.seq, priority)


def add_new(tx: Transaction, seq: int, noted: Details | None, priority: Priority) -> Priority:
    """Store a new row's details. Returns its priority, which rises if a study waits for it."""
    new = images.row(tx, seq)
    originals = [
        other
        for other in images.namesakes(tx, new)
        if other.study_instance_uid == new.study_instance_uid and not same_header(other, new)
    ]
    details.add(tx, seq, noted, originals)
    return _hold(tx, new, priority) if originals and new.spool_key else priority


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
    """The image's counts move with it, if it now names another site or device."""
    ledger.forget(tx, [image.seq])
    images.update(tx, image.seq, **columns)
    ledger.count_again(tx, [image.seq])
    results.copy_origin(tx, images.row(tx, image.seq))
    details.correct(tx, image, noted, route)


def next_arrival(tx: Transaction, sop_instance_uid: object) -> int:
    """Orders the copies of one image, whatever the clock does."""
    if sop_instance_uid is None:
        return 0
    columns = schema.images.c
    last = sa.select(sa.func.max(columns.arrival)).filter_by(sop_instance_uid=sop_instance_uid)
    return int(tx.scalar(last) or 0) + 1


def _hold(tx: Transaction, image: ImageRow, priority: Priority) -> Priority:
    """Nothing is sent until the correction is scored, so it must not wait behind a backfill."""
    held = details.hold_deliveries(tx, image.study_instance_uid)
    return min(priority, Priority.LIVE) if held else priority
