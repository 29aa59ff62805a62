"""Joining two rows that prove, once decoded, to be one image. Both ids then give one result."""

import sqlalchemy as sa
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammoqc_service.pipeline import copies, details, erasing, likeness
from mammoqc_service.store import images, jobs, results, schema, uncounted
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.results import Pictures
from mammoqc_service.store.rows import FACTS, ImageRow
from mammoqc_service.studies import details as stored_details
from mammoqc_service.studies import state

_UNCOMPRESSED = {None, ImplicitVRLittleEndian, ExplicitVRLittleEndian}
_HEADER = {*FACTS, "series_instance_uid", "header_digest", "attributes_digest", "arrival"}
_LABELS = ("study_instance_uid", "series_instance_uid", "laterality", "view")


def is_original(
    tx: Transaction, other: ImageRow, copy: ImageRow, digest: str | None, pictures: Pictures | None
) -> bool:
    """`other` has the copy's SOP Instance UID. The copy decoded to `digest` and `pictures`."""
    if other.status != "scored" or not _may_be_one(tx, other, copy):
        return False
    syntaxes = {other.transfer_syntax, copy.transfer_syntax}
    if (len(syntaxes) == 1 or syntaxes <= _UNCOMPRESSED) and copies.same_header(other, copy):
        return False  # so it is the pixels that differ, even if too few to show in a preview
    if digest and digest == other.decoded_digest:
        return True
    preview = pictures and results.preview_of_size(tx, other.seq, pictures.rows, pictures.columns)
    return bool(pictures and preview and likeness.same_exposure(preview, pictures.preview))


def join(tx: Transaction, copy: ImageRow, original: ImageRow, *, flagged: bool | None) -> bool:
    """True if the copy's result is to be the original's next revision."""
    noted, unchanged = stored_details.of(tx, copy.seq), copies.same_header(original, copy)
    latest = copy.arrival > original.arrival
    _mark_as_copy(tx, copy, original, status="scored")
    if not (copy.spool_key and (latest or unchanged)):
        erasing.give_up_files(tx, [copy.seq])
        if (left := copy.study_instance_uid) and left != original.study_instance_uid:
            erasing.revise_studies(tx, [left])
        return False

    images.update(tx, copy.seq, spool_key=None)
    copies.take_file(tx, original, copy.spool_key, noted)  # its own may have been lost
    if unchanged:
        images.update(tx, original.seq, arrival=max(copy.arrival, original.arrival))
        details.add_archives(tx, original, noted)
    else:
        header = copy.model_dump(include=_HEADER) | {"corrected_at": copy.last_header_at}
        copies.take_header(tx, original, header, noted, copy.route)
    if unchanged and flagged == original.flagged and not original.reason_code:
        return False
    jobs.cancel(tx, original.seq)
    return True


def is_damaged_copy(tx: Transaction, failed: ImageRow, sound: ImageRow) -> bool:
    """Its pixels cannot be compared, so nothing that is left of its header may disagree."""
    if sound.status == "skipped" and failed.header_digest:
        return False  # its whole header was read, and did not rule it out
    if any(getattr(failed, name) not in (None, getattr(sound, name)) for name in _LABELS):
        return False
    noted = stored_details.of(tx, failed.seq)
    return sound.arrival > failed.arrival or not details.names_another_patient(tx, sound.seq, noted)


def has_moved(tx: Transaction, failed: ImageRow, later: ImageRow) -> bool:
    """Neither can be decoded, and the `later` one is the same view in another study."""
    return (
        later.arrival > failed.arrival
        and later.study_instance_uid != failed.study_instance_uid
        and (later.laterality, later.view) == (failed.laterality, failed.view)
        and _may_be_one(tx, failed, later)
    )


def drop_damaged(tx: Transaction, failed: ImageRow, sound: ImageRow) -> None:
    """It gives up its identity, so that the same pixel data is decoded anew if it comes again."""
    erasing.give_up_files(tx, [failed.seq])
    _mark_as_copy(tx, failed, sound, status="failed", identity=failed.id)
    if (left := failed.study_instance_uid) and left != sound.study_instance_uid:
        erasing.revise_studies(tx, [left])


def _may_be_one(tx: Transaction, *pair: ImageRow) -> bool:
    first, last = sorted(pair, key=lambda image: image.arrival)
    noted = stored_details.of(tx, last.seq)
    return details.may_correct(tx, first, last.study_instance_uid, noted, last.route)


def _mark_as_copy(tx: Transaction, copy: ImageRow, original: ImageRow, **columns: object) -> None:
    images.update(tx, copy.seq, same_as=original.seq, **columns)
    stored_details.remove(tx, copy.seq)
    uncounted.note(tx, copy.seq)
    own_copies = sa.update(schema.images).filter_by(same_as=copy.seq)
    tx.run(own_copies.values(same_as=original.seq))
    if copy.study_instance_uid and copy.revision:  # its failure was a part of the study
        state.reopen(tx, copy.study_instance_uid, copy.received_at)
