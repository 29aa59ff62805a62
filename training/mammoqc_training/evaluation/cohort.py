"""An archive joined to its labels, and its patients dealt into folds."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scipy.cluster.hierarchy import DisjointSet

from mammoqc.errors import MammoqcError
from mammoqc.model import Model
from mammoqc.progress import say
from mammoqc_training.archive import Archive
from mammoqc_training.cache import Entry
from mammoqc_training.labels import Labels, Row, files_of


@dataclass(frozen=True)
class Cohort:
    archive: Archive
    rows: dict[Path, Row]  # of the files that have a label
    unmatched: list[Row]
    people: dict[str, str]  # each patient's stand-in: the same for all who share an image

    @classmethod
    def join(cls, archive: Archive, labels: Labels) -> Self:
        matches = labels.match(files_of(archive))
        rows = {path: row for path, row in matches.rows.items() if row.label}
        cohort = cls(archive, rows, matches.unmatched, _link_patients(archive.entries))
        if not any(rows[entry.path].label != "uncertain" for entry in cohort.labelled()):
            raise MammoqcError(
                f"no row of {labels.file} labels a mammogram of the archive as outlier or inlier "
                f"({len(matches.unmatched)} of its {len(labels.rows)} rows match no file)"
            )
        say(f"{len(rows)} files have a label, and {len(matches.unmatched)} rows match no file.")
        return cohort

    def labelled(self, among: Sequence[Entry] | None = None) -> list[Entry]:
        entries = self.archive.entries if among is None else among
        return [entry for entry in entries if entry.path in self.rows]

    def person(self, entry: Entry) -> str:
        return self.people[entry.patient]

    def divide(self, fold: int, folds: int) -> tuple[list[Entry], list[Entry]]:
        """The images to fit on and those to test, for a fold counted from 1.

        A patient's fold depends on her id alone, not on the seed, the labels or the archive's size.
        """
        parts: tuple[list[Entry], list[Entry]] = [], []
        for entry in self.archive.entries:
            digest = hashlib.sha256(f"fold/{self.person(entry)}".encode(errors="replace")).digest()
            parts[int.from_bytes(digest) % folds == fold - 1].append(entry)
        return parts


def pattern_of(model: Model) -> re.Pattern[str] | None:
    """How the model's training found patients in paths, if it did."""
    pattern = model.bundle.manifest.provenance.get("settings", {}).get("patient_pattern")
    return re.compile(pattern) if pattern else None


def _link_patients(entries: Sequence[Entry]) -> dict[str, str]:
    """One image or study filed under two ids makes one patient of them."""
    patients = DisjointSet(entry.patient for entry in entries)
    owners: dict[str, str] = {}
    for entry in entries:
        header, pixels = entry.header, None if entry.blank else entry.digest
        for shared in filter(None, [pixels, header.sop_instance_uid, header.study_instance_uid]):
            patients.merge(entry.patient, owners.setdefault(shared, entry.patient))
    people: dict[str, str] = {}
    for linked in patients.subsets():
        people |= dict.fromkeys(linked, min(linked))
    return people
