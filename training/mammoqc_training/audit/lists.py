"""Lists of paths: one a line, or a column of a CSV file."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mammoqc.errors import MammoqcError
from mammoqc_training.audit.s3 import SCHEME
from mammoqc_training.csv_files import MISSING, read_records, word_of

STDIN = "-"
IN_ARCHIVE = "::"  # between an archive's path and a member's name
_TABLES = (".csv", ".tsv")
_LONGEST_LINE = 1 << 14


class Tags(NamedTuple):
    """What the user says of a file."""

    listed_as: str | None = None
    patient: str | None = None
    split: str | None = None


@dataclass(frozen=True)
class Naming:
    """Where the user keeps each file's path, patient and split."""

    path_column: str | None = None
    patient_column: str | None = None
    split_column: str | None = None
    patient_pattern: re.Pattern[str] | None = None
    split_pattern: re.Pattern[str] | None = None

    @property
    def names_a_column(self) -> bool:
        return bool(self.path_column or self.patient_column or self.split_column)

    def with_patterns(self, name: str, tags: Tags) -> Tags:
        patient = tags.patient or _search(self.patient_pattern, name)
        return Tags(tags.listed_as, patient, tags.split or _search(self.split_pattern, name))


def is_list(source: str) -> bool:
    named_so = source.lower().endswith((".txt", ".lst", ".list", *_TABLES))
    return source == STDIN or (named_so and not source.startswith(SCHEME))


def is_table(source: str, naming: Naming) -> bool:
    return is_list(source) and (source.lower().endswith(_TABLES) or naming.names_a_column)


def read_list(source: str, naming: Naming) -> Iterator[tuple[str, Tags]]:
    """Each entry's absolute path or URL."""
    file = Path("/dev/stdin" if source == STDIN else source)
    folders = ["."] if source == STDIN else [str(file.parent), "."]
    said: dict[str, tuple[str | None, str | None]] = {}
    for line, tags in _cells(file, naming) if is_table(source, naming) else _lines(file):
        name, facts = _place(tags.listed_as or "", folders), (tags.patient, tags.split)
        if any(facts) and said.setdefault(name, facts) != facts:
            raise MammoqcError(f"{file}, line {line}: its file is listed in two splits or patients")
        yield name, tags


def absolute(name: str) -> str:
    """Links are kept as they are named, unless a `..` has to be followed."""
    if name.startswith(SCHEME):
        return name
    path, mark, member = name.partition(IN_ARCHIVE)
    resolve = os.path.realpath if ".." in path.split("/") else os.path.abspath
    return resolve(path) + mark + member


def _place(written: str, folders: list[str]) -> str:
    """A relative path starts at the list's folder or, if it is only there, at the working one."""
    if written.startswith(("/", SCHEME)):
        return absolute(written)
    written = written if "/" in written else written.replace("\\", "/")
    places = [absolute(f"{folder}/{written}") for folder in folders]
    return next((p for p in places if os.path.lexists(p.partition(IN_ARCHIVE)[0])), places[0])


def _lines(file: Path) -> Iterator[tuple[int, Tags]]:
    try:
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
            for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                if "\0" in line or len(line) == _LONGEST_LINE:
                    raise MammoqcError(f"{file} must be UTF-8 text with one path on each line")
                if written := line.strip().strip('"'):
                    yield number, Tags(written)
    except OSError as error:
        raise MammoqcError(f"cannot read {file}: {error.strerror}") from None


def _cells(file: Path, naming: Naming) -> Iterator[tuple[int, Tags]]:
    path = word_of(naming.path_column or "path")
    others = [word_of(name or "") for name in (naming.patient_column, naming.split_column)]
    absent = set(filter(None, others))
    for line, cells in read_records(file, [path], sorted(absent)):
        absent -= cells.keys()
        values = [cells.get(name, "") if name else "" for name in others]
        patient, split = (None if v.lower() in ("", *MISSING) else v for v in values)
        if not cells.get(path):
            raise MammoqcError(f"{file}, line {line}: the column {path} is empty")
        yield line, Tags(cells[path], patient, split)
    if absent:
        raise MammoqcError(f"{file} has no column {min(absent)}")


def _search(pattern: re.Pattern[str] | None, name: str) -> str | None:
    found = pattern.search(name) if pattern else None
    return found[1 if found.re.groups else 0] if found else None
