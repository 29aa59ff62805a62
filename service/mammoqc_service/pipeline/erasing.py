"""Deleting images' files, and erasing images with all that the features keep of them."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from mammoqc_service.delivery import patients, withdrawal
from mammoqc_service.quality import counting
from mammoqc_service.review import ledger
from mammoqc_service.store import uncounted
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import garbage, images, jobs
from mammoqc_service.studies import state


def erase(tx: Transaction, seqs: Sequence[int], *, revise: bool = True) -> list[str]:
    """Delete images with all that is kept of them, unsent deliveries too. Returns their ids.

    With `revise`, what remains of their studies gets a new revision.
    """
    if not seqs:
        return []
    give_up_files(tx, seqs)
    ledger.forget(tx, seqs)
    counting.forget(tx, seqs)
    facts = images.c.id, images.c.study_instance_uid
    gone = tx.run(sa.delete(images).where(images.c.seq.in_(seqs)).returning(*facts)).all()
    revise_studies(tx, {image.study_instance_uid for image in gone} - {None}, revise=revise)
    return [image.id for image in gone]


def revise_studies(tx: Transaction, uids: Collection[str], *, revise: bool = True) -> None:
    """These studies have lost an image, which was erased or has moved to another study."""
    for uid in uids:
        uncounted.note_study(tx, uid)
    if remaining := state.delete_if_empty(tx, uids):
        changed = withdrawal.after_erasure(tx, uids, remaining)
        if revise:
            state.require_revision(tx, changed)
            state.restart_quiet_time(tx, remaining)
        patients.forget_in_studies(tx, remaining)


def give_up_files(tx: Transaction, seqs: Sequence[int]) -> int:
    """Mark the images' files for deletion. Upkeep tries to delete them until it succeeds."""
    if not seqs:
        return 0
    spooled = images.c.seq.in_(seqs) & images.c.spool_key.is_not(None)
    keys = sa.select(images.c.spool_key).where(spooled)
    tx.run(sa.insert(garbage).from_select(["spool_key"], keys))
    count = tx.run(sa.update(images).where(spooled).values(spool_key=None)).rowcount
    patients.forget(tx, seqs)
    return count


def give_up_these_files(tx: Transaction, keys: Collection[str]) -> None:
    """By key, so that an image keeps a file which has taken the place of one of these."""
    holders = sa.select(images.c.seq).where(images.c.spool_key.in_(keys))
    idle = holders.where(~sa.exists().where(jobs.c.image == images.c.seq))
    give_up_files(tx, tx.run(idle).scalars().all())


def discard(tx: Transaction, spool_key: str) -> None:
    tx.run(sa.insert(garbage), {"spool_key": spool_key})
