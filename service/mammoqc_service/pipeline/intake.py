"""Storing an image, for every route. It is acknowledged once its file and row are durable."""

import os
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading import read_header
from mammoqc.reading.container import Container
from mammoqc.reading.fingerprint import Fingerprint, fingerprint
from mammoqc.result import Result
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline import copies, details, orphans, recording
from mammoqc_service.pipeline.arriving import PixelHash, begin_writing_out
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.room import arrivals
from mammoqc_service.runtime import logs
from mammoqc_service.settings import MB
from mammoqc_service.spool.folder import FolderSpool, disk_errors
from mammoqc_service.store import audit, clock, jobs, locks, workers
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.rows import FACTS, ImageRow
from mammoqc_service.store.schema import images
from mammoqc_service.store.storage import Storage

Route = Literal["dicom", "dicomweb", "rest"]
_SPACE_CHECK_BYTES = 32 * MB
_WRITE_OUT_BYTES = 2 * MB
_ORIGINAL = sa.select(sa.func.coalesce(images.c.same_as, images.c.seq)).where(
    images.c.identity == sa.bindparam("identity")
)
_KNOWN = sa.select(images).where(images.c.seq == _ORIGINAL.correlate(None).scalar_subquery())
# An image that was overtaken at the lock gets the time of the one before it.
_NOW = sa.bindparam("now", type_=images.c.received_at.type)
_OVERTAKEN_AT = sa.select(sa.func.max(images.c.received_at)).where(
    images.c.received_at.between(_NOW, sa.bindparam("latest"))
)
_INSERT = (
    sa.insert(images)
    .values(received_at=sa.func.coalesce(_OVERTAKEN_AT.scalar_subquery(), _NOW))
    .returning(images.c.seq)
)


class Incoming:
    """A file on its way in. It is removed on closing, unless the spool has taken it."""

    def __init__(self, storage: Storage) -> None:
        storage.check_space()
        self._storage, self.size = storage, 0
        with disk_errors():
            descriptor, name = tempfile.mkstemp(dir=storage.spool.incoming)
        self._file, self.path = os.fdopen(descriptor, "wb"), Path(name)
        self.pixel_hash = PixelHash()

    def write(self, data: bytes) -> None:
        before, self.size = self.size, self.size + len(data)
        if self.size > (limit := self._storage.settings.max_image_mb) * MB:
            raise TooLarge(f"the image is larger than {limit} MB")
        if before // _SPACE_CHECK_BYTES != self.size // _SPACE_CHECK_BYTES:
            self._storage.check_space()
        with disk_errors():
            self._file.write(data)
        self.pixel_hash.add(data)
        stays_on_this_disk = isinstance(self._storage.spool, FolderSpool)
        if stays_on_this_disk and before // _WRITE_OUT_BYTES != self.size // _WRITE_OUT_BYTES:
            begin_writing_out(self._file.fileno())

    def complete(self) -> Path:
        with disk_errors():
            self._file.close()
        return self.path

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            self.path.unlink()


@dataclass(frozen=True)
class Origin:
    route: Route
    actor: Actor
    priority: Priority


class Intake:
    def __init__(self, storage: Storage, wake_workers: Callable[[], None]) -> None:
        self.storage, self.wake_workers = storage, wake_workers
        self._settings = storage.settings
        self._parsing = threading.Semaphore(4)  # caps the memory that headers take

    def accept(self, incoming: Incoming, origin: Origin) -> int:
        """Return the image's number once it is durable, or raise Unavailable."""
        path = incoming.complete()
        with self.storage.database.read() as tx:
            today, sweep = clock.trusted(tx).date(), orphans.last_sweep(tx)
        with self._parsing, disk_errors():
            read = read_header(path)
            if isinstance(read, Unjudged) and read.reason_code == "unreadable_file":
                raise Unavailable("spool", "the file cannot be read back from the disk")
            with path.open("rb") as stream:
                dicom = Container(stream)
                prints = fingerprint(stream, dicom, read, incoming.pixel_hash.digest_of)
            noted = details.note(
                read, dicom.dataset, origin.route, origin.priority, self._settings, today
            )
            taken_at = arrivals.time_of_taking(read, dicom.dataset)
            del dicom  # free its memory before the semaphore is released

        with self.storage.database.read() as tx:
            known, skip, now = _find(tx, prints), _skip(tx, read), tx.now
            if not (known or skip):
                self.check_backlog(tx, origin.priority)
        lost = known if known and self._file_is_lost(known, now) else None
        reason_code = read.reason_code if isinstance(read, Unjudged) else None

        def action_for(image: ImageRow) -> copies.Action | None:
            gone = lost is not None and image.spool_key == lost.spool_key
            return copies.action_for(image, prints, damaged=bool(reason_code), lost=gone)

        needs_file = action_for(known) if known else skip is None
        if known and needs_file:
            with self.storage.database.read() as tx:
                self.check_backlog(tx, origin.priority)
        key = self._spool(path) if needs_file else None
        facts = self._facts(read, origin)
        file: dict[str, object] = {**asdict(prints), **facts, "reason_code": reason_code}
        copy = copies.Copy(prints, file, noted, key, origin.priority, origin.route)
        uids = locks.ImageKeys(
            facts["study_instance_uid"], facts["sop_instance_uid"], prints.identity
        )

        with orphans.writing_row(self.storage, uids, key, sweep) as tx:
            file["arrival"] = copies.next_arrival(tx, uids.sop_instance_uid)
            known, tally = _find(tx, prints), Tally()
            id = known.id if known else uuid.uuid4().hex
            audit.record(tx, origin.actor, "submit", [id])
            if known:
                seq = known.seq
                copies.apply(tx, known, copy, action_for(known))
            elif key or skip:
                originals = copies.possible_originals(tx, uids, copy)
                priority = copies.await_correction(tx, originals, copy)
                seq = _insert(tx, id, copy, origin)
                details.add(tx, seq, noted, originals)
                if origin.priority < Priority.BULK and arrivals.is_of_a_view(read):
                    arrivals.add(tx, seq, facts, taken_at, self._settings.room_clear_seconds)
                if skip and not key:
                    recording.record(tx, seq, ScoredImage(skip), tally, self._settings.max_devices)
                else:
                    jobs.enqueue(tx, seq, priority)
            else:
                raise Unavailable("database", "the image was being erased as it arrived again")
            tally.add("received", origin.route, "duplicate" if known else "new")
            tally.save(tx)
        if key:
            self.wake_workers()
        logs.info("received", id=id, route=origin.route, duplicate=bool(known), bytes=incoming.size)
        return seq

    def check_backlog(self, tx: Transaction, priority: Priority) -> None:
        if jobs.backlog(tx, priority) >= self._settings.max_backlog:
            raise Unavailable("backlog", "too many images wait to be scored")

    def _spool(self, path: Path) -> str:
        self.storage.check_spool()  # a file in an unmounted folder would be hidden later
        key = self.storage.new_key()
        self.storage.spool.put(key, path)
        return key

    def _file_is_lost(self, known: ImageRow, now: datetime) -> bool:
        """It is not in the spool though it has not expired, as after a restore."""
        if known.spool_key:
            return not self.storage.spool.has(known.spool_key)
        kept_since = now - timedelta(days=self._settings.keep_scored_days)
        return known.finished_at is not None and known.finished_at > kept_since

    def _facts(self, read: Header | Unjudged, origin: Origin) -> dict[str, str | None]:
        header = read.header if isinstance(read, Unjudged) else read
        facts = {name: getattr(header, name) for name in (*FACTS, "series_instance_uid")}
        names = f"device:{header.device}", f"institution:{header.site}", origin.actor.name
        sites = self._settings.sites
        return facts | {"site": next((sites[name] for name in names if name in sites), header.site)}


def _insert(tx: Transaction, id: str, copy: copies.Copy, origin: Origin) -> int:
    """Other new images wait from here until the commit, so little should follow."""
    row = {**copy.columns, "id": id, "revision": 0, "status": "queued", "spool_key": copy.spool_key}
    row |= {"route": origin.route, "sender": origin.actor.name}
    row |= {"backfill": origin.priority == Priority.BULK}
    times = {"now": tx.now, "latest": tx.now + clock.TOLERANCE}
    tx.lock(locks.ARRIVALS)
    seq: int = tx.run(_INSERT, row | times).scalar_one()
    return seq


def _find(tx: Transaction, prints: Fingerprint) -> ImageRow | None:
    """The image with this pixel data, or the one that it was merged with."""
    return next(iter(tx.rows(ImageRow, _KNOWN, {"identity": prints.identity})), None)


def _skip(tx: Transaction, read: Header | Unjudged) -> Result | None:
    """The result of a file that its header rules out, which then need not be spooled."""
    if isinstance(read, Unjudged) and read.status == "skipped":
        return Result.unjudged(read, model) if (model := workers.model_in_use(tx)) else None
    return None
