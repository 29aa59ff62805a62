"""Housekeeping. Every process that takes images in does it, and any number can at once."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from mammoqc_service.drift import watching
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasing, erasures, orphans, redating, retention
from mammoqc_service.runtime import logs
from mammoqc_service.settings import MB
from mammoqc_service.spool.folder import FolderSpool
from mammoqc_service.store import clock, spool_users
from mammoqc_service.store.database import STEP
from mammoqc_service.store.storage import Storage, free_bytes

_ROUND_SECONDS = 5
_SWEEP_SECONDS = 600
_EARLY_FILES = 20


def keep_up(storage: Storage, stop: threading.Event) -> None:
    ticker, partial_files = clock.Ticker(), PartialFiles()
    next_signature = next_sweep = 0.0
    while not stop.is_set():
        # Files first: on a full disk, nothing that writes to the database may work.
        steps: dict[str, Callable[[Storage], object]] = {
            "delete_garbage": Storage.delete_garbage,
            "make_room": make_room,
            "keep_time": partial(keep_time, ticker=ticker),
            "save_counts": Storage.save_counts,
            "expire": expire,
            "finish_erasures": erasures.finish,
            "scrub": scrub,
            "sweep_incoming": partial_files.sweep,
            "watch": watching.watch,
        }
        if time.monotonic() >= next_signature:
            next_signature = time.monotonic() + spool_users.SIGN_SECONDS
            steps["sign_spool"] = spool_users.sign
        if time.monotonic() >= next_sweep:
            next_sweep = time.monotonic() + _SWEEP_SECONDS
            steps["sweep_orphans"] = orphans.sweep
            steps["delete_unfinished_copies"] = Storage.delete_unfinished_copies
        for name, step in steps.items():
            try:
                step(storage)
            except Exception as error:
                logs.failure("upkeep_failed", error, step=name)
        stop.wait(_ROUND_SECONDS)


def keep_tidy(storage: Storage, stop: threading.Event) -> None:
    """A worker's upkeep: it may have its own folder for the files that it fetches."""
    partial_files = PartialFiles()
    while not stop.wait(_ROUND_SECONDS):
        with suppress(OSError):
            partial_files.sweep(storage)


def keep_time(storage: Storage, ticker: clock.Ticker) -> None:
    with storage.database.write() as tx:
        ticker.tick(tx)
        count = redating.redate(tx, storage.settings)
    if count:
        logs.warning("future_times_mended", count=count)


def expire(storage: Storage) -> None:
    more = True
    while more:
        with storage.database.write() as tx:
            gone = retention.expire(tx, storage.settings)
        if gone:
            logs.info("expired", **gone)
        more = max(gone.values(), default=0) >= STEP
    storage.delete_garbage()


def make_room(storage: Storage) -> None:
    """Delete scored files early, so that new images need not be refused.

    They are deleted before that is written down, which a full disk would prevent.
    """
    wanted = 2 * storage.settings.min_free_mb * MB
    count = _EARLY_FILES
    while isinstance(storage.spool, FolderSpool) and free_bytes(storage.spool.incoming) < wanted:
        with storage.database.read() as tx:
            files = retention.oldest_scored_files(tx, count)
        if not files:
            return
        storage.delete_files(files)
        try:
            with storage.database.write() as tx:
                erasing.give_up_these_files(tx, files)
        except Unavailable:
            if len(files) < count or free_bytes(storage.spool.incoming) >= wanted:
                raise
            count *= 2  # those were too few to let the database write
        else:
            logs.warning("scored_files_deleted_early", count=len(files))
            count = _EARLY_FILES
    storage.delete_garbage()


def scrub(storage: Storage) -> None:
    storage.database.scrub()


class PartialFiles:
    """Deletes the files of processes that were killed: those seen not to change for long enough.

    Their time of writing is not compared with the clock, which may be wrong.
    """

    def __init__(self) -> None:
        self._first_seen: dict[tuple[Path, int], float] = {}

    def sweep(self, storage: Storage) -> None:
        now, before, self._first_seen = time.monotonic(), self._first_seen, {}
        longest_pause = storage.settings.idle_seconds + storage.settings.stall_seconds
        for path in filter(Path.is_file, storage.spool.incoming.iterdir()):
            with suppress(FileNotFoundError):
                state = path, path.stat().st_mtime_ns
                self._first_seen[state] = before.get(state, now)
                if now - self._first_seen[state] > longest_pause:
                    path.unlink()
