"""One shard's list of files and their results, in SQLite, so that a killed run can go on."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mammoqc.errors import MammoqcError
from mammoqc.reading.refusal import Refusal
from mammoqc_training.audit.archives import Member
from mammoqc_training.audit.lists import Tags
from mammoqc_training.audit.rows import Scored, patient_key, refused_row, valid_text
from mammoqc_training.audit.shard import Shard

FORMAT_VERSION = 1
COMMIT_SECONDS = 2
# Names are bytes, since a file's name need not be valid text.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS archives (name BLOB PRIMARY KEY, version TEXT, members TEXT);
CREATE TABLE IF NOT EXISTS listed (
    name BLOB PRIMARY KEY, version TEXT, archive BLOB, position INTEGER, size INTEGER,
    listed_as TEXT, patient_key TEXT, split TEXT, refused_row BLOB
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS results (
    name BLOB UNIQUE, version TEXT, row BLOB, sketch BLOB, features BLOB
);
CREATE INDEX IF NOT EXISTS versions ON results (name, version);
CREATE TABLE IF NOT EXISTS pictures (name BLOB PRIMARY KEY, jpeg BLOB);
"""
_WAITING = """FROM listed WHERE refused_row IS NULL AND NOT EXISTS (
    SELECT 1 FROM results INDEXED BY versions WHERE name = listed.name AND version = listed.version
)"""


class File(NamedTuple):
    name: str  # an absolute path or a URL, and for a member also its name in the archive
    tags: Tags = Tags()
    version: str | None = None
    refusal: Refusal | None = None  # known without reading it
    archive: str | None = None
    position: int = 0
    size: int = 0


class Stored(NamedTuple):
    name: bytes
    listed_as: str | None
    patient_key: str | None
    split: str | None
    row: bytes
    sketch: bytes | None
    features: bytes | None


class Journal:
    def __init__(self, path: Path, shard: Shard) -> None:
        self.shard = shard
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=1)
        self._committed = time.monotonic()
        try:
            # The lock is held until the end, so that two runs cannot work on one shard.
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise MammoqcError(f"another audit is still working on shard {shard}") from None
            raise MammoqcError(f"cannot use {path}: {error}") from None
        if (self.fact("format_version") or 0) > FORMAT_VERSION:
            raise MammoqcError(f"{path} was written by a newer mammoqc. Upgrade it.")
        self._numbers: set[str] = set(self.fact("numbers") or ())
        self._width: int = self.fact("features") or 0

    def close(self) -> None:
        """What was not committed is dropped."""
        self._db.close()

    def commit(self) -> None:
        self._db.commit()
        self._committed = time.monotonic()

    def fact(self, name: str) -> Any:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and json.loads(found[0])

    def note(self, **facts: object) -> None:
        rows = [(name, json.dumps(value)) for name, value in facts.items()]
        self._db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)

    def members(self, archive: str, version: str) -> list[Member] | None:
        query = "SELECT members FROM archives WHERE name = ? AND version = ?"
        found = self._db.execute(query, [os.fsencode(archive), version]).fetchone()
        return [Member(*member) for member in json.loads(found[0])] if found else None

    def remember_members(self, archive: str, version: str, members: list[Member]) -> None:
        values = os.fsencode(archive), version, json.dumps(members)
        self._db.execute("REPLACE INTO archives VALUES (?, ?, ?)", values)

    def replace_list(self, files: Iterable[File]) -> tuple[int, int]:
        """Gives the number of files, and of those that can be read."""
        self._db.execute("DELETE FROM listed")
        for file in files:
            listed_as, patient, split = file.tags
            self._db.execute(
                """INSERT INTO listed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                    listed_as = coalesce(listed_as, excluded.listed_as),
                    patient_key = coalesce(patient_key, excluded.patient_key),
                    split = coalesce(split, excluded.split)""",
                (
                    os.fsencode(file.name),
                    file.version,
                    file.archive and os.fsencode(file.archive),
                    *((0, 0) if file.refusal else (file.position, file.size)),
                    listed_as and valid_text(listed_as),
                    patient and patient_key(patient),
                    split and valid_text(split),
                    file.refusal and refused_row(file.refusal),
                ),
            )
        count, refused = self._db.execute(
            "SELECT count(*), count(refused_row) FROM listed"
        ).fetchone()
        return count, count - refused

    def waiting(self) -> tuple[int, Iterator[File]]:
        """The files without a result for their version. Each archive's come together, in order."""
        (count,) = self._db.execute(f"SELECT count(*) {_WAITING}").fetchone()
        query = f"SELECT name, version, archive, position, size {_WAITING} ORDER BY 3, 4, 1"
        return count, (
            File(os.fsdecode(name), Tags(), version, None, archive and os.fsdecode(archive), *place)
            for name, version, archive, *place in (self._db.execute(query) if count else ())
        )

    def add(self, file: File, scored: Scored) -> None:
        name, version = os.fsencode(file.name), None if scored.try_again else file.version
        values = name, version, scored.row, scored.sketch, scored.features
        self._db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", values)
        self._db.execute("REPLACE INTO pictures VALUES (?, ?)", (name, scored.picture))
        if not self._numbers.issuperset(scored.numbers):
            self._numbers.update(scored.numbers)
            self.note(numbers=sorted(self._numbers))
        if (width := len(scored.features or b"") // 4) > self._width:
            self._width = width
            self.note(features=width)
        if time.monotonic() - self._committed > COMMIT_SECONDS:
            self.commit()

    def prune(self) -> None:
        """Erase all that is stored of files that are gone, or no longer listed."""
        for table in ("results", "pictures"):
            listed = "SELECT name FROM listed WHERE refused_row IS NULL"
            self._db.execute(f"DELETE FROM {table} WHERE name NOT IN ({listed})")
        in_use = "SELECT archive FROM listed WHERE archive IS NOT NULL"
        self._db.execute(f"DELETE FROM archives WHERE name NOT IN ({in_use})")
        self.commit()
        self._db.execute("VACUUM")  # deleted rows would stay in the file

    def stored(self) -> Iterator[Stored]:
        """Every listed file, in the order of the names."""
        query = """SELECT listed.name, listed_as, patient_key, split, coalesce(refused_row, row),
                sketch, features
            FROM listed LEFT JOIN results ON results.name = listed.name AND refused_row IS NULL
            ORDER BY listed.name"""
        return map(Stored._make, self._db.execute(query))

    def picture(self, name: bytes) -> bytes | None:
        found = self._db.execute("SELECT jpeg FROM pictures WHERE name = ?", [name]).fetchone()
        return found[0] if found else None
