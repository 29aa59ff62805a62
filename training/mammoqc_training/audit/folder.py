"""The folder that an audit writes. It holds patient data, so every file in it is private."""

import re
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import duckdb

from mammoqc.errors import MammoqcError
from mammoqc.files import REPORT_NOTICE, is_litter
from mammoqc_training.audit.journal import Journal
from mammoqc_training.audit.shard import Shard

JOURNALS = "journals"


def claim(folder: Path) -> None:
    """Take a new or empty folder, or an audit's. Many shards may do so at the same moment."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = [entry.name for entry in folder.iterdir() if not is_litter(entry.name)]
        if names and JOURNALS not in names:
            raise MammoqcError(f"{folder} exists already, and is no audit. Choose another place.")
        (folder / JOURNALS).mkdir(mode=0o700, exist_ok=True)
        (folder / REPORT_NOTICE).touch(mode=0o600)
        notice = "This folder holds pictures of patients, file names and UIDs.\n"
        (folder / REPORT_NOTICE).write_text(notice)
    except OSError as error:
        raise MammoqcError(f"cannot write to {folder}: {error.strerror}") from None


@contextmanager
def open_journal(folder: Path, shard: Shard) -> Iterator[Journal]:
    claim(folder)
    if counts := {other.count for other in _journal_files([folder])} - {shard.count}:
        before = f"with --shard K/{max(counts)}" if max(counts) > 1 else "without --shard"
        raise MammoqcError(f"{folder} was made {before}. Run it so again, or use another folder.")
    path = folder / JOURNALS / f"{shard.number}-of-{shard.count}.sqlite"
    with _storage_errors(folder), closing(Journal(path, shard)) as journal:
        yield journal


@contextmanager
def finished_journals(folders: Sequence[Path]) -> Iterator[list[Journal]]:
    """Those of every shard of one audit."""
    files = _journal_files(folders)
    if len(counts := {shard.count for shard in files}) != 1:
        problem = "was split into different numbers of shards" if counts else "is not there"
        raise MammoqcError(f"the audit in {', '.join(map(str, folders))} {problem}")
    (count,) = counts
    with _storage_errors(folders[0]), ExitStack() as stack:
        journals = [stack.enter_context(closing(Journal(files[s], s))) for s in sorted(files)]
        finished = {journal.shard.number for journal in journals if journal.fact("finished")}
        if lacking := [str(number) for number in range(1, count + 1) if number not in finished]:
            raise MammoqcError(
                f"these of the {count} shards are not finished: {', '.join(lacking)}"
            )
        for journal in journals:
            for fact in ("scorer", "sources"):
                if journal.fact(fact) != journals[0].fact(fact):
                    raise MammoqcError(
                        f"shards {journals[0].shard} and {journal.shard} were given different "
                        "sources, options, models or rules"
                    )
        yield journals


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A private place to write in. Its files move to `folder` once all of them are whole."""
    place = folder / ".merging"
    shutil.rmtree(place, ignore_errors=True)  # of a killed run
    place.mkdir(mode=0o700)
    try:
        yield place
        for file in place.iterdir():
            if not file.name.startswith("."):
                file.chmod(0o600)
                file.replace(folder / file.name)
    finally:
        shutil.rmtree(place)


@contextmanager
def _storage_errors(folder: Path) -> Iterator[None]:
    """Such as a full disk. Unlike other libraries, these two raise no OSError for it."""
    try:
        yield
    except (sqlite3.DatabaseError, duckdb.IOException) as error:
        raise MammoqcError(f"cannot use the audit in {folder}: {error}") from None


def _journal_files(folders: Sequence[Path]) -> dict[Shard, Path]:
    files: dict[Shard, Path] = {}
    for path in (path for folder in folders for path in folder.glob(f"{JOURNALS}/*.sqlite")):
        if found := re.fullmatch(r"(\d+)-of-(\d+)", path.stem):
            shard = Shard(*map(int, found.groups()))
            if not files.setdefault(shard, path).samefile(path):
                raise MammoqcError(f"two of the folders hold shard {shard}")
    return files
