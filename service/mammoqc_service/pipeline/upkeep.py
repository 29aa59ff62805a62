"""Housekeeping. Every process that takes images in does it, and any number can at once."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice

import sqlalchemy as sa

from mammoqc_service.drift import watching
from mammoqc_service.pipeline import retention
from mammoqc_service.runtime import logs
from mammoqc_service.settings import MB
from mammoqc_service.spool.folder import FolderSpool
from mammoqc_service.store.schema import images
from mammoqc_service.store.storage import Storage, free_bytes

_ROUND_SECONDS = 5
_SWEEP_SECONDS = 3600
_ORPHAN_AGE = timedelta(days=1)


def keep_up(storage: Storage, stop: threading.Event) -> None:
    next_sweep = 0.0
    while not stop.is_set():
        # Garbage first: on a full disk, nothing that writes to the database may work.
        steps = [
            Storage.delete_garbage,
            Storage.save_counts,
            expire,
            make_room,
            scrub,
            sweep_incoming,
            watching.watch,
        ]
        if time.monotonic() >= next_sweep:
            next_sweep = time.monotonic() + _SWEEP_SECONDS
            steps.append(sweep_orphans)
        for step in steps:
            try:
                step(storage)
            except Exception as error:
                logs.failure("upkeep_failed", error, step=step.__name__)
        stop.wait(_ROUND_SECONDS)


def keep_tidy(storage: Storage, stop: threading.Event) -> None:
    """A worker's share: it may have a folder of its own, for the files that it fetches."""
    while not stop.wait(_ROUND_SECONDS):
        with suppress(OSError):
            sweep_incoming(storage)


def expire(storage: Storage) -> None:
    more = True
    while more:
        with storage.database.write() as tx:
            more = retention.expire(tx, storage.settings)
    storage.delete_garbage()


def make_room(storage: Storage) -> None:
    """Scored files go early rather than have new images refused."""
    wanted = 2 * storage.settings.min_free_mb * MB
    while isinstance(storage.spool, FolderSpool) and free_bytes(storage.spool.incoming) < wanted:
        with storage.database.write() as tx:
            if not retention.make_room(tx):
                return
        storage.delete_garbage()
        logs.warning("scored_files_deleted_early")


def scrub(storage: Storage) -> None:
    storage.database.scrub()


def sweep_incoming(storage: Storage) -> None:
    """Delete the partial files of processes that were killed."""
    settings = storage.settings
    stale = time.time() - settings.idle_seconds - settings.stall_seconds
    for path in storage.spool.incoming.iterdir():
        with suppress(FileNotFoundError):
            if path.is_file() and path.stat().st_mtime < stale:
                path.unlink()


def sweep_orphans(storage: Storage) -> None:
    """Delete files that got no row. Their sender was never told that they had arrived."""
    before = datetime.now(UTC) - _ORPHAN_AGE
    old = (key for key, written in storage.spool.listing(storage.key_prefix) if written < before)
    while keys := set(islice(old, 500)):
        with storage.database.read() as tx:
            used = tx.run(sa.select(images.c.spool_key).where(images.c.spool_key.in_(keys)))
            orphans = keys - set(used.scalars())
        for key in orphans:
            storage.spool.delete(key)
            logs.info("orphan_deleted", key=key)
