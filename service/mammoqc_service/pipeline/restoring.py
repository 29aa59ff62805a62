"""Restoring a backup. It is made safe in a copy, which only then takes the database's place."""

import dataclasses
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import BinaryIO

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery import destinations
from mammoqc_service.errors import Unavailable
from mammoqc_service.pipeline import erasing, erasures
from mammoqc_service.settings import Settings
from mammoqc_service.spool import Spool, open_spool
from mammoqc_service.store import audit, backup, clock, properties, scratch, spool_users
from mammoqc_service.store.database import STEP, Database
from mammoqc_service.store.migrations import migrate
from mammoqc_service.store.schema import images, jobs, workers
from mammoqc_service.store.storage import INSTALLATION, Storage


@dataclass(frozen=True)
class Restored:
    images: int
    last_arrival: str | None
    erased_again: int
    erasures_known: bool
    spool_used_by_a_copy: bool = False


@dataclass(frozen=True)
class _Replaced:
    """What can still be read of the database that the backup replaces."""

    has_images: bool = False
    installation: str | None = None
    erased: frozenset[str] = frozenset()
    spool_tokens: str | None = None


def restore(settings: Settings, source: BinaryIO, *, replace: bool) -> Restored:
    with closing(Database(settings)) as database:
        if backup.in_use(database):
            raise MammoqcError("the database is in use. Stop every role first.")
        replaced = _read_replaced(database)
        if replaced.has_images and not replace:
            raise MammoqcError("the database holds images. Add --replace to overwrite it.")
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        beside = database.file.parent if database.file else settings.data_dir
        with scratch.folder_in(beside) as folder:
            file = folder / "backup.db"
            with file.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            backup.check(file)
            with backup.open_file(file) as staged:
                restored = _prepare(staged, open_spool(settings), replaced, settings)
            backup.install(file, database)
    storage = Storage(settings, adopt_spool=True)
    with closing(storage.database):
        erasures.finish(storage)
        shared = spool_users.last_use_by_a_copy(storage) is not None
    return dataclasses.replace(restored, spool_used_by_a_copy=shared)


def _read_replaced(database: Database) -> _Replaced:
    if database.file is None or database.file.exists():
        with suppress(Unavailable, DBAPIError), database.read(slow=True) as tx:
            return _Replaced(
                tx.scalar(sa.select(images.c.seq).limit(1)) is not None,
                properties.get(tx, INSTALLATION),
                frozenset(audit.images_of(tx, "erase")),
                properties.get(tx, spool_users.TOKENS),
            )
    return _Replaced()


def _prepare(staged: Database, spool: Spool, replaced: _Replaced, settings: Settings) -> Restored:
    migrate(staged)
    with staged.write() as tx:
        clock.initialise(tx)
        installation = properties.get(tx, INSTALLATION) or ""
        if replaced.spool_tokens and replaced.installation == installation:
            properties.put(tx, spool_users.TOKENS, replaced.spool_tokens)
        tx.run(sa.delete(workers))
        tx.run(sa.update(jobs).values(lease=None, due_at=jobs.c.queued_at))
    marked = erasures.known_to(spool, installation)
    erased_again = erasures.repeat(staged, replaced.erased.union(marked or ()))
    _give_up_missing_files(staged, {key for key, _ in spool.listing(f"{installation}-")})
    known = marked is not None or replaced.installation == installation
    with staged.write() as tx:
        destinations.pause_all(tx, settings.destinations)  # a name may have been corrected since
        count = tx.scalar(sa.select(sa.func.count()).where(images.c.same_as.is_(None)))
        last = tx.scalar(sa.select(sa.func.max(images.c.received_at)))
    return Restored(count, last and f"{last:%Y-%m-%d %H:%M} UTC", erased_again, known)


def _give_up_missing_files(staged: Database, present: set[str]) -> None:
    with staged.write() as tx:
        kept = tx.run(sa.select(images.c.spool_key).where(images.c.spool_key.is_not(None)))
        missing = [key for key in kept.scalars() if key not in present]
        for start in range(0, len(missing), STEP):
            erasing.give_up_these_files(tx, missing[start : start + STEP])
