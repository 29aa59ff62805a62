"""What reviewers have said of an archive's images, in the form that training uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc_training.archive import Archive
from mammoqc_training.cache import Entry
from mammoqc_training.labels import Labels, Row, match_archive


@dataclass(frozen=True)
class Verdicts:
    """By the digests of the images, so that a verdict holds for every copy."""

    outliers: dict[str, str | None] = field(default_factory=dict)  # and their categories
    inliers: frozenset[str] = frozenset()
    dismissed: frozenset[str] = frozenset()  # the inliers that a model had flagged

    @classmethod
    def of(cls, judged: Iterable[tuple[Entry, Row]]) -> Self:
        """Where copies disagree, the image is not learned as ordinary."""
        rows = [(entry.digest, row) for entry, row in judged]
        outliers = {digest: row.category for digest, row in rows if row.label == "outlier"}
        passed = [(d, row) for d, row in rows if row.label == "inlier" and d not in outliers]
        return cls(
            outliers,
            frozenset(digest for digest, _ in passed),
            frozenset(digest for digest, row in passed if row.flagged),
        )

    @classmethod
    def find(cls, archive: Archive, labels: Labels) -> Self:
        rows = match_archive(archive, labels)
        found = cls.of((entry, rows[entry.path]) for entry in archive.entries if entry.path in rows)
        if not found.outliers and not found.inliers:
            raise MammoqcError(
                f"no row of {labels.file} labels a mammogram of the archive as outlier or inlier"
            )
        say(f"{labels.file} names {len(found.outliers)} outliers and {len(found.inliers)} inliers.")
        return found

    def ordinary(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.digest not in self.outliers]


NO_VERDICTS = Verdicts()
