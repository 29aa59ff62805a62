"""The commands that an administrator runs beside the roles."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc_service.pipeline import restoring
from mammoqc_service.quality import counting, report
from mammoqc_service.quality.selection import Selection
from mammoqc_service.settings import Settings
from mammoqc_service.store import (
    audit,
    backup,
    clock,
    migrations,
    revocations,
    scratch,
    spool_users,
)
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database
from mammoqc_service.store.storage import Storage

STREAM = Path("-")  # standard output or input, for containers


def migrate(settings: Settings) -> None:
    with _existing_database(settings) as database:
        migrations.migrate(database)


def adopt_spool(settings: Settings) -> None:
    with _existing_database(settings):
        storage = Storage(settings, adopt_spool=True)
        with closing(storage.database):
            spool_users.forget_copies(storage)


def trust_clock(settings: Settings) -> None:
    with _existing_database(settings) as database, database.write() as tx:
        clock.trust(tx)
        print(f"The trusted time is now {tx.now:%Y-%m-%d %H:%M} UTC.")


def revoke(settings: Settings, name: str) -> None:
    with _existing_database(settings) as database, database.write() as tx:
        if not revocations.revoke(tx, name, Actor("command")):
            raise MammoqcError(f"the service has never had a token named {name}.")
    print(f"The service refuses the token {name} within a second.")
    print("Also remove it from MAMMOQC_API_TOKENS, or an older backup would bring it back.")


def back_up(settings: Settings, file: Path) -> None:
    if file == STREAM and sys.stdout.isatty():
        raise MammoqcError("will not write a backup to a terminal. Redirect it to a file.")
    if file != STREAM and file.exists():
        raise MammoqcError(f"{file} exists. Give the backup a new name.")
    with _existing_database(settings) as database, _file_errors():
        if file == STREAM:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
        beside = settings.data_dir if file == STREAM else file.parent
        with scratch.folder_in(beside) as folder:
            backup.write(database, written := folder / "backup.db")
            if file == STREAM:
                with written.open("rb") as stream:
                    shutil.copyfileobj(stream, sys.stdout.buffer)
            else:
                written.rename(file)


def restore(settings: Settings, file: Path, *, replace: bool) -> None:
    os.umask(0o077)
    with _file_errors(), nullcontext(sys.stdin.buffer) if file == STREAM else file.open("rb") as f:
        restored = restoring.restore(settings, f, replace=replace)
    print(f"Restored {restored.images} images, and erased {restored.erased_again} again.")
    print("Deliveries are paused. Start the roles, and then:")
    since = restored.last_arrival or "the backup"
    print(f"- Have the PACS send all that it has received or corrected since {since}.")
    if not restored.erasures_known:
        print("- Repeat the erasures made since the backup. Their record was lost with the spool.")
    if restored.spool_used_by_a_copy:
        print("- Run `mammoqc adopt-spool`, unless the original database still uses this spool.")
    print("- POST /v1/deliveries/retry")


def write_report(settings: Settings, period: Selection, folder: Path) -> None:
    if period.until < period.since:
        raise MammoqcError("--until lies before --since.")
    with _existing_database(settings) as database, _file_errors():
        if folder.exists() and any(folder.iterdir()):
            raise MammoqcError(f"{folder} is not empty. Name a new folder.")
        with migrations.opening_errors(), database.read() as tx:
            if migrations.stored_schema(tx) != migrations.newest_schema():
                raise MammoqcError(
                    "the database is of an older version. Upgrade the service first."
                )
        while counting.count_some(database, settings.site_rules):
            pass
        with database.snapshot(slow=True) as tx:
            gathered = report.gather(tx, period, uncounted=0)
        if period.site and not gathered.total.images:
            raise MammoqcError("no image of this site was taken in these days. Check --site.")
        with database.write() as tx:
            audit.record(tx, Actor("command:quality-report"), "export")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in report.files(gathered).items():
            (folder / name).write_bytes(content)
    print(folder / "report.html")


@contextmanager
def _existing_database(settings: Settings) -> Iterator[Database]:
    """SQLite would make an empty one in the wrong folder, and the command would seem to work."""
    os.umask(0o077)
    with closing(Database(settings)) as database:
        if database.file and not database.file.is_file():
            raise MammoqcError(
                f"there is no database at {database.file}. "
                "Check --data-dir, or MAMMOQC_DATA_DIR and MAMMOQC_DATABASE_URL."
            )
        yield database


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MammoqcError(f"cannot use {error.filename or 'the file'}: {error.strerror}") from None
