"""Files in the spool that no image refers to. They hold patient data that no erasure can find.

Intake stores a file before its row, so a sweep can meet a file whose row is on its way. Intake
notices such a sweep and refuses the image, which its sender then sends again.
"""

import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

import sqlalchemy as sa

from mammoqc_service.errors import Unavailable
from mammoqc_service.runtime import logs
from mammoqc_service.store import clock, locks, properties, spool_users
from mammoqc_service.store.database import STEP, Transaction
from mammoqc_service.store.schema import garbage, images
from mammoqc_service.store.storage import Storage, marker_of

_KEY = re.compile(r"([0-9a-f]{12})-[0-9a-f]{32}")
_LAST_SWEEP = "last_orphan_sweep"
_GRACE_SECONDS = 1  # for rows that are on their way
_MARKER_RENEWAL = timedelta(hours=1)  # its time tells other databases that this one is in use
_TIME_TO_NOTICE_A_COPY = timedelta(seconds=3 * spool_users.SIGN_SECONDS)
_MARKER = re.compile(r"([0-9a-f]{12})\.(erased\.)?.*marker")
_LEAST_MARKER_DAYS = 365


def last_sweep(tx: Transaction) -> str | None:
    return properties.get(tx, _LAST_SWEEP)


@contextmanager
def writing_row(
    storage: Storage, image: locks.ImageKeys, key: str | None, sweep: str | None
) -> Iterator[Transaction]:
    """The transaction that gives a new file its row. `sweep` is from before the file was stored."""
    committing = False
    try:
        with locks.writing_images(storage.database, [image]) as tx:
            if key and last_sweep(tx) != sweep and not _survived(tx, storage, key):
                raise Unavailable("database", "the image waited too long for the database")
            yield tx
            committing = True
    except Exception:
        if key and not committing:  # a commit that raised may still have been written
            with suppress(Unavailable):
                storage.spool.delete(key)
        raise


def sweep(storage: Storage, *, erasing: bool = False) -> None:
    written_at = dict(storage.spool.listing(""))
    by_installation: dict[str, list[str]] = defaultdict(list)
    for match in filter(None, map(_KEY.fullmatch, written_at)):
        by_installation[match[1]].append(match[0])
    with storage.database.read() as tx:
        now = clock.trusted(tx)
    own = by_installation.pop(storage.name, [])
    if not (erasing or storage.has_own_spool):
        own = [key for key in own if now - written_at[key] > _TIME_TO_NOTICE_A_COPY]
    if not _is_shared_with_a_copy(storage, now):
        _give_up_unused(storage, own)
    for name, files in by_installation.items():
        last_used = max(written_at[key] for key in (*files, marker_of(name)) if key in written_at)
        if now - last_used > _abandoned_after(storage) or (erasing and storage.has_own_spool):
            storage.delete_files(files)
            logs.warning("files_of_another_database_deleted", count=len(files))
    storage.delete_garbage()
    if expired := _expired_markers(storage, written_at, now):
        storage.delete_files(expired)
        logs.info("expired", markers=len(expired))
    if now - written_at.get(marker_of(storage.name), now) > _MARKER_RENEWAL:
        storage.check_spool()
        storage.write_marker()


def _is_shared_with_a_copy(storage: Storage, now: datetime) -> bool:
    if (last_used := spool_users.last_use_by_a_copy(storage)) is None:
        return False
    if now - last_used > _abandoned_after(storage):
        spool_users.forget_copies(storage)
        return False
    logs.warning("spool_used_by_a_copy", last_used=last_used.isoformat())
    return True


def _expired_markers(
    storage: Storage, written_at: Mapping[str, datetime], now: datetime
) -> list[str]:
    """Retention deletes what such an old erasure's mark would keep out of a restored backup."""
    oldest = now - timedelta(days=max(storage.settings.keep_results_days, _LEAST_MARKER_DAYS))

    def has_expired(key: str, name: str, of_an_erasure: str | None) -> bool:
        if name == storage.name:
            return bool(of_an_erasure) and written_at[key] < oldest
        return max(written_at[key], written_at.get(marker_of(name), written_at[key])) < oldest

    markers = filter(None, map(_MARKER.fullmatch, written_at))
    return [match[0] for match in markers if has_expired(*match.group(0, 1, 2))]


def _abandoned_after(storage: Storage) -> timedelta:
    """How long another database's files stay after its last use. It may share a named spool."""
    settings = storage.settings
    shared = max(7, settings.keep_scored_days, settings.keep_failed_days)
    return timedelta(days=1 if storage.has_own_spool else shared)


def _give_up_unused(storage: Storage, own: Sequence[str]) -> None:
    with storage.database.read() as tx:
        orphans = [key for keys in _in_steps(own) for key in _unused(tx, keys)]
    if orphans:
        time.sleep(_GRACE_SECONDS)
    for keys in _in_steps(orphans):
        _give_up(storage, keys)


def _give_up(storage: Storage, keys: Sequence[str]) -> None:
    with storage.database.write() as tx:
        if not (unused := _unused(tx, keys)):
            return
        tx.run(sa.insert(garbage), [{"spool_key": key} for key in unused])
        properties.put(tx, _LAST_SWEEP, uuid.uuid4().hex)
    for key in unused:
        logs.info("orphan_deleted", key=key)


def _unused(tx: Transaction, keys: Sequence[str]) -> set[str]:
    known = (sa.select(key).where(key.in_(keys)) for key in (images.c.spool_key, *garbage.c))
    return set(keys) - set(tx.run(sa.union_all(*known)).scalars())


def _survived(tx: Transaction, storage: Storage, key: str) -> bool:
    return bool(_unused(tx, [key])) and storage.spool.has(key)


def _in_steps(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    return (keys[start : start + STEP] for start in range(0, len(keys), STEP))
