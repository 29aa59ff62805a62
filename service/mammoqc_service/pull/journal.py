"""What has been done, so that another run goes on from there. It holds digests, and no UID."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mammoqc.errors import MammoqcError

_FORMAT = 1
_TABLES = f"""
CREATE TABLE IF NOT EXISTS images (
    destination TEXT, study TEXT, image TEXT, kept INTEGER NOT NULL,
    PRIMARY KEY (destination, study, image)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS studies (
    destination TEXT, study TEXT, mark TEXT NOT NULL, PRIMARY KEY (destination, study)
) WITHOUT ROWID;
PRAGMA user_version = {_FORMAT};
"""


def digest(*texts: str) -> str:
    """These are stored, and name an archive's files: changing them would fetch all again."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]


class Journal:
    def __init__(self, connection: sqlite3.Connection, destination: str) -> None:
        self._run, self._destination = connection.execute, destination

    def images(self, study: str) -> dict[str, bool]:
        """Those dealt with, and whether each was kept or left out."""
        query = "SELECT image, kept FROM images WHERE destination = ? AND study = ?"
        return {image: bool(kept) for image, kept in self._run(query, (self._destination, study))}

    def add_image(self, study: str, image: str, *, kept: bool) -> None:
        self._run(
            "REPLACE INTO images VALUES (?, ?, ?, ?)", (self._destination, study, image, kept)
        )

    def is_finished(self, study: str, mark: str) -> bool:
        query = "SELECT 1 FROM studies WHERE destination = ? AND study = ? AND mark = ?"
        return self._run(query, (self._destination, study, mark)).fetchone() is not None

    def set_finished(self, study: str, mark: str) -> None:
        """`mark` is a digest of the request and of what the PACS held. Empty means unfinished."""
        self._run("REPLACE INTO studies VALUES (?, ?, ?)", (self._destination, study, mark))


@contextmanager
def open_journal(folder: Path, destination: str) -> Iterator[Journal]:
    """It stays locked, which keeps a second run out of the folder."""
    path = folder / "journal.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            # A power cut can undo the last entries, and their images are then fetched again.
            for pragma in (
                "locking_mode = EXCLUSIVE",
                "journal_mode = WAL",
                "synchronous = NORMAL",
            ):
                connection.execute(f"PRAGMA {pragma}")
            if connection.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise MammoqcError(f"{path} was written by a later version of mammoqc.")
            connection.executescript(_TABLES)
            yield Journal(connection, destination)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise MammoqcError(f"another pull is using {folder}.") from None
        raise MammoqcError(f"cannot use {path}: {error}.") from None
