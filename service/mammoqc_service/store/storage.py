"""The database and the spool, which every role opens and which belong together."""

import shutil
import threading
import uuid
from collections.abc import Iterable
from pathlib import Path

import sqlalchemy as sa

from mammoqc.errors import MammoqcError
from mammoqc_service.errors import Unavailable
from mammoqc_service.settings import MB, Settings
from mammoqc_service.spool import open_spool, put_marker
from mammoqc_service.spool.folder import disk_errors
from mammoqc_service.store import clock, locks, properties, scratch
from mammoqc_service.store.counters import Labels, Tally
from mammoqc_service.store.database import STEP, Database
from mammoqc_service.store.migrations import migrate
from mammoqc_service.store.schema import garbage

INSTALLATION = "installation"  # a property: the random name that begins every key in the spool
WRONG_SPOOL = (
    "this is not the spool that the database's images are in. Give every role "
    "the same MAMMOQC_SPOOL. If the spool was lost, run `mammoqc adopt-spool`."
)


class Storage:
    def __init__(self, settings: Settings, *, adopt_spool: bool = False) -> None:
        self.settings = settings
        self.database = Database(settings)
        self._unsaved, self._counting = Tally(), threading.Lock()
        try:
            if not (settings.database_url and settings.spool) or "://" in settings.spool:
                settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.spool = open_spool(settings)
        except OSError as error:
            raise MammoqcError(
                f"cannot use {error.filename}: {error.strerror}. "
                "Check MAMMOQC_DATA_DIR and MAMMOQC_SPOOL."
            ) from None
        migrate(self.database)
        self.has_own_spool = not (settings.database_url or settings.spool)  # in the data folder
        self._pair(adopt_spool or self.has_own_spool)

    def new_key(self) -> str:
        return self.key_prefix + uuid.uuid4().hex

    def write_marker(self) -> None:
        text = "Ties this spool to its mammoqc database. Do not delete it.\n"
        put_marker(self.spool, self._marker, text)

    def check_spool(self) -> None:
        if not self.spool.has(self._marker):
            raise Unavailable("spool", "the spool is not mounted, or was emptied")

    def check_space(self) -> None:
        for folder in (self.spool.incoming, self.database.file):
            if folder and free_bytes(folder) < self.settings.min_free_mb * MB:
                raise Unavailable("disk", "the disk is full")

    def delete_garbage(self) -> None:
        while True:
            with self.database.read() as tx:
                keys = tx.run(sa.select(garbage).limit(STEP)).scalars().all()
            if not keys:
                return
            self.delete_files(keys)
            with self.database.write_concurrently(locks.GARBAGE) as tx:
                tx.run(sa.delete(garbage).where(garbage.c.spool_key.in_(keys)))

    def delete_files(self, keys: Iterable[str]) -> None:
        self.check_spool()  # or a file on an absent mount would count as deleted
        for key in keys:
            self.spool.delete(key)

    def delete_unfinished_copies(self) -> None:
        """Those of the database that a killed backup or restore has left."""
        scratch.delete_abandoned(self.settings.data_dir)
        if self.database.file:
            scratch.delete_abandoned(self.database.file.parent)

    def count_refusal(self, route: str, cause: str) -> None:
        """Saved later: the database may be the cause, and unknown callers must not cause writes."""
        with self._counting:
            self._unsaved.add("refused", route, cause)

    def unsaved_refusals(self) -> dict[Labels, float]:
        with self._counting:
            return {labels: amount for (_, labels), amount in self._unsaved.amounts.items()}

    def save_counts(self) -> None:
        with self._counting:
            tally, self._unsaved = self._unsaved, Tally()
        if not tally.amounts:
            return
        try:
            with self.database.write_concurrently() as tx:
                tally.save(tx)
        except Unavailable:
            with self._counting:
                for key, amount in tally.amounts.items():
                    self._unsaved.amounts[key] += amount
            raise

    def _pair(self, adopt: bool) -> None:
        """Mark the spool as this database's, so that a role with another one does not start."""
        with self.database.write() as tx:
            clock.initialise(tx)
            stored = properties.get(tx, INSTALLATION)
            self.name = name = stored or uuid.uuid4().hex[:12]
            self.key_prefix, self._marker = f"{name}-", marker_of(name)
            if not stored:  # under the lock, so that roles that start at once find the marker
                self.write_marker()
                properties.put(tx, INSTALLATION, name)
        if self.spool.has(self._marker):
            return
        if not adopt:
            raise MammoqcError(WRONG_SPOOL)
        self.write_marker()


def marker_of(installation: str) -> str:
    return f"{installation}.marker"


def free_bytes(path: Path) -> int:
    with disk_errors():
        return shutil.disk_usage(path).free
