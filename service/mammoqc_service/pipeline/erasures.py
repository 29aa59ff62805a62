"""Erasing at a person's request, so that it also holds against a restored backup.

Each erased image leaves a mark in the spool, which names it by the service's id alone.
"""

import json
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from mammoqc_service.pipeline import erasing, orphans
from mammoqc_service.runtime import logs
from mammoqc_service.spool import Spool, put_marker
from mammoqc_service.store import audit, names, properties
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import STEP, Database, Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.store.storage import Storage

_UNFINISHED = "unfinished_erasures"  # a property: the images' ids, as JSON
_RESTORE = Actor("command:restore")
_MARK = "Keeps a restored mammoqc backup from bringing back what was erased. Do not delete it.\n"


def begin(tx: Transaction, seqs: Sequence[int], actor: Actor) -> list[str]:
    """Delete the rows, and return the images' ids. `finish` does the rest.

    Merged copies are recorded too, because in an older backup each is an image of its own.
    """
    copies = tx.run(sa.select(images.c.id).where(images.c.same_as.in_(seqs))).scalars().all()
    if ids := erasing.erase(tx, seqs):
        audit.record(tx, actor, "erase", [*ids, *copies])
        _set_unfinished(tx, _unfinished(tx).union(ids, copies))
    return ids


def finish(storage: Storage, seconds: float = 0) -> bool:
    """False if a reader kept deleted rows in the database's files for all of `seconds`."""
    with storage.database.read() as tx:
        if not (ids := _unfinished(tx)):
            return True
    storage.delete_garbage()
    storage.delete_unfinished_copies()
    _mark(storage, ids)
    orphans.sweep(storage, erasing=True)
    if not (storage.database.scrub(seconds) and names.rewrite(storage.database, seconds)):
        return False
    with storage.database.write() as tx:
        _set_unfinished(tx, _unfinished(tx) - ids)
    return True


def reconcile(storage: Storage) -> None:
    """Before anything is delivered: the database may be an older copy, or the spool a new one."""
    if count := repeat(storage.database, _marked(storage.spool, storage.name)):
        logs.warning("erasures_repeated", count=count)
    if not storage.spool.has(complete := _completeness_mark(storage.name)):
        with storage.database.read(slow=True) as tx:
            ids = audit.images_of(tx, "erase")
        _mark(storage, ids)
        put_marker(storage.spool, complete, _MARK)


def known_to(spool: Spool, installation: str) -> set[str] | None:
    """The ids of all erased images, or None if this spool may not know them all."""
    return _marked(spool, installation) if spool.has(_completeness_mark(installation)) else None


def repeat(database: Database, ids: Collection[str]) -> int:
    """Returns how many of these images were still there."""
    every, count = sorted(ids), 0
    for start in range(0, len(every), STEP):
        named = images.c.id.in_(every[start : start + STEP])
        query = sa.select(images.c.seq).where(named, images.c.same_as.is_(None))
        with database.write() as tx:
            count += len(begin(tx, tx.run(query).scalars().all(), _RESTORE))
    return count


def _mark(storage: Storage, ids: Collection[str]) -> None:
    storage.check_spool()
    for id in ids:
        put_marker(storage.spool, f"{storage.name}.erased.{id}.marker", _MARK)


def _marked(spool: Spool, installation: str) -> set[str]:
    return {key.split(".")[2] for key, _ in spool.listing(f"{installation}.erased.")}


def _completeness_mark(installation: str) -> str:
    return f"{installation}.erasures.marker"


def _unfinished(tx: Transaction) -> set[str]:
    return set(json.loads(properties.get(tx, _UNFINISHED) or "[]"))


def _set_unfinished(tx: Transaction, ids: set[str]) -> None:
    properties.put(tx, _UNFINISHED, json.dumps(sorted(ids)))
