"""Label files: a CSV with a row for each image, as people save it from a spreadsheet."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Header
from mammoqc.progress import say
from mammoqc.reading.fingerprint import identity_of
from mammoqc.result import Result
from mammoqc.text import printable
from mammoqc_training.archive import Archive
from mammoqc_training.csv_files import ANSWERS, MISSING, read_records, word_of

Verdict = Literal["outlier", "inlier", "uncertain"]
File = tuple[Path, Header | Result]  # with its UIDs

KEYS = ("sop_instance_uid", "path")
STUDY = "study_instance_uid"
VERDICTS: dict[str, Verdict | None] = {
    "outlier": "outlier",
    "inlier": "inlier",
    "uncertain": "uncertain",
    "": None,
}


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    uid: str
    path: str
    label: Verdict | None  # None until somebody has looked
    category: str | None
    cancer: bool | None
    flagged: bool = False  # it was looked at because a model picked it
    study: str = ""  # tells apart images that share a UID
    fingerprint: str = ""  # the service's name for an image that no UID names


@dataclass(frozen=True)
class Matches:
    rows: dict[Path, Row]  # by image
    unmatched: list[Row]


@dataclass(frozen=True)
class Labels:
    file: Path
    rows: list[Row]

    def match(self, files: Iterable[File]) -> Matches:
        """Find the rows' files, by UID or fingerprint, or else by path."""
        index = _Index(files, self)
        matches = Matches({}, [])
        for row in self.rows:
            found = index.find(row)
            if not found:
                matches.unmatched.append(row)
            for path in found:
                first = matches.rows.setdefault(path, row)
                if first.label is None:
                    matches.rows[path] = row
                elif row.label and (first.label, first.category) != (row.label, row.category):
                    raise MammoqcError(
                        f"{self.file}: lines {first.line} and {row.line} disagree about one image"
                    )
        return matches


def files_of(archive: Archive) -> Iterator[File]:
    """Unjudged files too: a row that names one is not a row without a file."""
    yield from ((entry.path, entry.header) for entry in archive.entries)
    yield from ((path, file.header) for path, file in archive.unjudged.items())


def match_archive(archive: Archive, labels: Labels) -> dict[Path, Row]:
    matches = labels.match(files_of(archive))
    if not matches.rows:
        raise MammoqcError(f"no row of {labels.file} names an image of the archive")
    if matches.unmatched:
        count, line = len(matches.unmatched), matches.unmatched[0].line
        say(f"{count} rows of {labels.file} match no image, the first on line {line}.")
    return matches.rows


def read_labels(file: Path) -> Labels:
    rows = [
        _row(cells, line, file)
        for line, cells in read_records(file, KEYS, ("label", "category", "cancer"))
    ]
    if not rows:
        raise MammoqcError(f"{file} has a header but no rows")
    return Labels(file, rows)


def _row(cells: dict[str, str], line: int, file: Path) -> Row:
    # A spreadsheet keeps a cell as text by a quote before it.
    uid, path, study = (cells.get(key, "").removeprefix("'") for key in (*KEYS, STUDY))
    words = (word_of(cells.get(name, "")) for name in ("label", "category", "cancer"))
    label, category, cancer = ("" if word in MISSING else word for word in words)
    if label not in VERDICTS:
        raise MammoqcError(f"{file}, line {line}: label must be outlier, inlier or uncertain")
    if cancer not in ANSWERS:
        raise MammoqcError(f"{file}, line {line}: cancer must be 1, 0 or empty")
    category = printable(category) if label == "outlier" else ""
    # The service writes "flag", and `candidates` the names of scores.
    flagged = word_of(cells.get("picked_by", "")) not in ("", "random", "search", *MISSING)
    verdict = VERDICTS[label], category or None, ANSWERS[cancer]
    return Row(line, uid, path, *verdict, flagged, study, cells.get("fingerprint", ""))


class _Index:
    """Of the files that some row could mean, so that it grows with the labels, not the archive."""

    def __init__(self, files: Iterable[File], labels: Labels) -> None:
        self._file = labels.file
        written = {row.path for row in labels.rows if _parts(row.path)}
        self._by_uid: dict[str | None, list[File]] = {row.uid: [] for row in labels.rows}
        self._by_place: dict[Path, list[Path]] = {self._place(path): [] for path in written}
        self._by_ending: dict[tuple[str, ...], list[Path]] = {_parts(path): [] for path in written}
        studies = Counter(uid for uid, _ in {(r.uid, r.study) for r in labels.rows if r.study})
        self._reused = {uid for uid, count in studies.items() if count > 1}
        self._by_fingerprint: dict[str, list[Path]] = {row.fingerprint: [] for row in labels.rows}
        unnamed = {row.study for row in labels.rows if row.fingerprint}
        for path, facts in files:
            if (facts.study_instance_uid or "") in unnamed:  # no other file is read again
                with suppress(OSError):
                    self._by_fingerprint.get(identity_of(path), []).append(path)
            self._by_uid.get(facts.sop_instance_uid, []).append((path, facts))
            if written:
                self._by_place.get(path.resolve(), []).append(path)
                parts = _parts(str(path.absolute()))
                for start in range(len(parts)):
                    self._by_ending.get(parts[start:], []).append(path)

    def find(self, row: Row) -> list[Path]:
        namesakes = self._by_uid[row.uid]
        by_uid = [path for path, facts in namesakes if facts.study_instance_uid == row.study]
        if not by_uid and row.uid not in self._reused:  # an archive may have moved it since
            by_uid = [path for path, _ in namesakes]
        by_uid = by_uid or self._by_fingerprint[row.fingerprint]
        by_path = self._by_path(row.path)
        if both := [path for path in by_path if path in by_uid]:
            return both
        where = f"{self._file}, line {row.line}"
        if by_uid and by_path:
            raise MammoqcError(f"{where}: its UID and its path name two images")
        if len(by_path) > 1:
            raise MammoqcError(f"{where}: its path fits {len(by_path)} files. Give more of it.")
        return by_uid or by_path

    def _by_path(self, written: str) -> list[Path]:
        """The file that a path names from the label file's folder, or else those it ends."""
        if not (parts := _parts(written)):
            return []
        return self._by_place[self._place(written)] or self._by_ending[parts]

    def _place(self, written: str) -> Path:
        return self._file.parent.joinpath(*_parts(written)).resolve()


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).replace("\\", "/")).parts
