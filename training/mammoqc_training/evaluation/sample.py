"""The records that count, as columns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc.result import Result
from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.records import Record
from mammoqc_training.evaluation.resampling import Resampler

COMBINED = "combined"
UNKNOWN = "unknown"


@dataclass(frozen=True)
class Column:
    score: Floats  # -inf where a detector does not apply, so those images tie for last place
    flagged: Mask | None = None  # at the shipped threshold, if the score is on its scale

    @classmethod
    def of(cls, results: Sequence[Result | None]) -> Self:
        """The combined score."""
        flagged = np.array([bool(result and result.flagged) for result in results])
        return cls(_numbers(result.score if result else None for result in results), flagged)


@dataclass(frozen=True)
class ScoreTable:
    """One row for each image, or for each study."""

    records: Sequence[Record]
    outlier: Mask
    resampler: Resampler
    combined: Column
    detectors: dict[str, Column]
    brightness: Column

    @classmethod
    def of_images(cls, records: Sequence[Record]) -> Self:
        results = [record.result for record in records]
        thresholds = _numbers(result.threshold for result in results)
        detectors = {}
        for name in dict.fromkeys(name for result in results for name in result.detectors):
            answers = (result.detectors.get(name) for result in results)
            score = _numbers(answer.score if answer else None for answer in answers)
            if np.isfinite(score).any():
                detectors[name] = Column(score, score >= thresholds)
        return cls(
            records,
            np.array([record.label == "outlier" for record in records]),
            Resampler([record.patient for record in records]),
            Column.of(results),
            detectors,
            Column(_numbers(r.traits.brightness if r.traits else None for r in records)),
        )

    def per_study(self) -> Self:
        """A study is as unusual as its most unusual image. An image of no study is its own."""
        studies = [record.result.study_instance_uid or record.path for record in self.records]
        _, first, study = np.unique(studies, return_index=True, return_inverse=True)

        def worst(values: Floats) -> Floats:
            result = values[first]
            np.maximum.at(result, study, values)
            return result

        def merged(column: Column) -> Column:
            flagged = None if column.flagged is None else worst(column.flagged)
            return Column(worst(column.score), flagged)

        records = [self.records[i] for i in first]
        return type(self)(
            records,
            worst(self.outlier),
            Resampler([record.patient for record in records]),
            merged(self.combined),
            {name: merged(column) for name, column in self.detectors.items()},
            merged(self.brightness),
        )

    @property
    def everything(self) -> Mask:
        return np.ones_like(self.outlier)

    @property
    def flagged(self) -> Mask:
        return np.asarray(self.combined.flagged)

    def where(self, test: Callable[[Record], object]) -> Mask:
        return np.array([bool(test(record)) for record in self.records])

    def groups(self, name_of: Callable[[Record], object]) -> dict[str, Mask]:
        names = np.array([str(name_of(record) or UNKNOWN) for record in self.records])
        return {str(name): names == name for name in np.unique(names)}

    def ranking(self, score: Floats, among: Mask) -> Ranking:
        return Ranking(score, among & self.outlier, among & ~self.outlier, self.resampler)


def select(records: Sequence[Record]) -> tuple[list[Record], dict[str, int]]:
    """The records that count, each image once, and how many were left out for each reason."""
    certain = [record for record in records if record.label != "uncertain"]
    judged = [record for record in certain if record.result.status == "scored"]
    by_pixels = defaultdict(list)
    for record in judged:
        by_pixels[record.digest or record.path].append(record)
    agreed = [same for same in by_pixels.values() if len({r.label for r in same}) == 1]
    left_out = {
        "uncertain": len(records) - len(certain),
        "unjudged": len(certain) - len(judged),
        "copies": sum(len(same) - 1 for same in agreed),
        "contradictory_copies": len(judged) - sum(map(len, agreed)),
    }
    return [same[0] for same in agreed], left_out


def _numbers(values: Iterable[float | None]) -> Floats:
    return np.array([-np.inf if value is None else value for value in values], np.float64)
