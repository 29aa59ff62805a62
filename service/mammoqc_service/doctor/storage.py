"""The database, the spool, their disks and the clock. Nothing is created that the service keeps."""

import os
import uuid
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import sqlalchemy as sa

from mammoqc.errors import MammoqcError
from mammoqc_service.doctor.findings import Caution
from mammoqc_service.errors import Unavailable
from mammoqc_service.settings import MB, Settings
from mammoqc_service.spool import Spool, put_marker
from mammoqc_service.spool.folder import FolderSpool
from mammoqc_service.store import clock, migrations, properties, workers
from mammoqc_service.store.database import Database
from mammoqc_service.store.storage import INSTALLATION, WRONG_SPOOL, free_bytes, marker_of

_MAY_CREATE_TABLES = sa.text("SELECT has_schema_privilege(current_schema(), 'CREATE')")


class Stores:
    """`try_database` comes first, because the other trials use what it has read."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._database: Database | None = None
        self._installation: str | None = None  # known once the database has been read
        self._on_s3 = bool(settings.spool and settings.spool.startswith("s3://"))
        self._spool_folder = (
            settings.data_dir / "incoming"
            if self._on_s3
            else Path(settings.spool or settings.data_dir / "spool")
        )
        self.has_live_worker = False

    def try_database(self) -> str:
        database = self._database = Database(self._settings)
        if database.file:
            _require_writable(database.file.parent, "MAMMOQC_DATA_DIR")
            if not database.file.exists():
                return f"There is none yet. The service will create {database.file}."
        with migrations.opening_errors(), database.write() as tx:
            schema, newest = migrations.stored_schema(tx), migrations.newest_schema()
            if schema != newest and not (database.file or tx.scalar(_MAY_CREATE_TABLES)):
                raise MammoqcError(
                    "the database's user may not create tables. Make it the owner of the database."
                )
            if schema is None:
                return "It is empty. The service will create its tables."
            self._installation = properties.get(tx, INSTALLATION)
            self.has_live_worker = bool(workers.alive(tx))
        if database.file and database.file.stat().st_uid != os.geteuid():
            raise Caution(
                f"{database.file} belongs to another user, whose rights may differ. "
                "Run the doctor as the user that runs the service."
            )
        if schema != newest:
            raise Caution(
                f"it has schema {schema}, and this version needs {newest}. "
                "Make a backup, stop every role, and run `mammoqc migrate`."
            )
        return f"It can be written, and has the newest schema, {newest}."

    def try_spool(self) -> str:
        settings = self._settings
        in_data_dir = self._on_s3 or not settings.spool
        _require_writable(
            self._spool_folder, "MAMMOQC_DATA_DIR" if in_data_dir else "MAMMOQC_SPOOL"
        )
        if self._on_s3:
            self._try_bucket(str(settings.spool))
        elif (self._spool_folder / "incoming").is_dir():
            self._try_files(FolderSpool(self._spool_folder))
        elif self._needs_marker:
            raise MammoqcError(WRONG_SPOOL)
        else:
            return f"There is none yet. The service will create {self._spool_folder.resolve()}."
        return "A test file was written, read and deleted."

    def try_disk(self) -> str:
        paths = [self._spool_folder, self._database and self._database.file]
        folders = [_nearest_existing(path) for path in paths if path]
        fullest = min(folders, key=free_bytes)
        free, least = free_bytes(fullest) // MB, self._settings.min_free_mb
        found = f"{free:,} MB are free at {fullest}."
        mend = "Free some space, or lower MAMMOQC_MIN_FREE_MB."
        if free < least:
            raise MammoqcError(f"{found} Below {least:,} MB, images are refused. {mend}")
        if free < 2 * least:
            raise Caution(f"{found} Below {2 * least:,} MB, scored files are deleted early. {mend}")
        return found

    def try_clock(self) -> str:
        now = f"It is {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
        if not (self._database and self._installation):
            return f"{now} No stored time is there to compare it with, so check it yourself."
        clock.check(self._database)
        with self._database.read() as tx:
            apart = abs(tx.clock - datetime.now(UTC))
        if apart > clock.TOLERANCE:
            raise Caution(
                f"this machine's clock and the database's differ by {apart.total_seconds():,.0f} "
                "seconds. Set both by NTP, or receivers of webhooks may refuse them as too old."
            )
        return f"{now} That fits the time that the service last stored."

    def close(self) -> None:
        if self._database:
            self._database.close()

    @property
    def _needs_marker(self) -> bool:
        """The service adopts the spool in its own data folder without a question."""
        return bool(self._installation and (self._settings.database_url or self._settings.spool))

    def _try_bucket(self, url: str) -> None:
        from mammoqc_service.spool.s3 import S3Spool  # boto3 is optional

        try:
            with TemporaryDirectory() as folder:
                self._try_files(S3Spool(url, self._settings.s3_endpoint_url, Path(folder)))
        except Unavailable as error:
            raise MammoqcError(
                f"{error}. Check MAMMOQC_SPOOL, MAMMOQC_S3_ENDPOINT_URL and the AWS credentials, "
                "which must allow putting, getting, listing and deleting."
            ) from None

    def _try_files(self, spool: Spool) -> None:
        key, text = f"doctor-{uuid.uuid4().hex}", "A test file of `mammoqc doctor`.\n"
        put_marker(spool, key, text)
        try:
            with spool.fetch(key) as path:
                whole = path.read_text() == text and key in dict(spool.listing(key))
        finally:
            spool.delete(key)
        if not whole:
            raise MammoqcError("the spool changed or hid a test file. Use other storage for it.")
        if self._needs_marker and not spool.has(marker_of(str(self._installation))):
            raise MammoqcError(WRONG_SPOOL)


def _require_writable(folder: Path, setting: str) -> None:
    """Or, if it does not exist yet, the folder in which it would be made."""
    existing = _nearest_existing(folder)
    try:
        with TemporaryFile(dir=existing) as file:
            os.fsync(file.fileno())
    except OSError as error:
        raise MammoqcError(
            f"cannot write in {existing}: {error.strerror}. "
            f"Give the service's user a folder there, or change {setting}."
        ) from None


def _nearest_existing(path: Path) -> Path:
    path = path.resolve()
    return next(each for each in (path, *path.parents) if os.path.lexists(each))
