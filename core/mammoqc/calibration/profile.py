"""What a device's images are like as a rule, in few enough numbers to watch for drift."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats

Signals = Mapping[str, Floats]  # an image's, or a study's: "levels", "features" or "score"
FOLDED = 12  # numbers that the features become. Profiles are stored, so this must not change.
LEAST_PATIENTS = 5  # fewer say little of a device, and too much of themselves


class Moments(BaseModel, frozen=True):
    """The mean and covariance of some vectors, which need not be kept."""

    count: int
    mean: list[float]
    covariance: list[list[float]]  # divided by `count`, not by one less

    @classmethod
    def of(cls, vectors: Sequence[Floats]) -> Self:
        rows = np.array(vectors, np.float64)
        centred = rows - rows.mean(0)
        covariance = centred.T @ centred / len(rows)
        return cls(count=len(rows), mean=rows.mean(0).tolist(), covariance=covariance.tolist())

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share, gap = other.count / count, np.subtract(other.mean, self.mean)
        within = (1 - share) * np.array(self.covariance) + share * np.array(other.covariance)
        covariance = within + share * (1 - share) * np.outer(gap, gap)
        mean = self.mean + share * gap
        return Moments(count=count, mean=mean.tolist(), covariance=covariance.tolist())


def signals(levels: Floats, features: Floats) -> dict[str, Floats]:
    """Hundreds of features cannot be tested on fifty studies, so neighbours are summed."""
    parts = np.array_split(features, min(FOLDED, len(features)))
    return {"levels": levels, "features": np.array([part.sum() for part in parts], np.float32)}


def typical(images: Iterable[Signals]) -> dict[str, Floats]:
    """One woman's views are alike, and count as one. Their median ignores a spoilt one."""
    columns = defaultdict(list)
    for image in images:
        for name, vector in image.items():
            if np.isfinite(vector).all():
                columns[name].append(vector)
    return {name: np.median(vectors, axis=0) for name, vectors in columns.items()}


def profile(images: Iterable[tuple[str, Signals]]) -> dict[str, Moments]:
    """Of one device. Each image comes with its patient."""
    by_patient, columns = defaultdict(list), defaultdict(list)
    for patient, image in images:
        by_patient[patient].append(image)
    for own in by_patient.values():
        for name, vector in typical(own).items():
            columns[name].append(vector)
    return {name: Moments.of(rows) for name, rows in columns.items() if len(rows) >= LEAST_PATIENTS}
