"""Intervals from resampling patients, since one patient's images stand or fall together.

A statistic is computed as *draws*: an array whose first value is the statistic itself, and whose
others are its values on the resamples. All draws of one resampler rest on the same resamples, so
the difference of two is a paired difference.
"""

from collections.abc import Sequence
from typing import NotRequired, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from mammoqc.arrays import Floats, Mask

RESAMPLES = 2000
CONFIDENCE = 0.95

Draws: TypeAlias = Floats


class Figure(TypedDict):
    """A value and its interval. All three are None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None
    count: NotRequired[float]  # of a rate: so many
    of: NotRequired[int]  # out of so many


class Resampler:
    def __init__(self, patients: Sequence[object]) -> None:
        """`patients` names the patient of each row that will be counted."""
        names, self._patient = np.unique(np.asarray(patients), return_inverse=True)
        count = len(names)
        drawn = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        self._times = np.ascontiguousarray(np.vstack([np.ones(count), drawn]).T)

    def patients(self, among: Mask) -> int:
        return len(np.unique(self._patient[among]))

    def totals(self, values: ArrayLike, bins: Floats, bin_count: int) -> Floats:
        """The draws of the sum of `values` in each bin, as an array of (bins, draws)."""
        weights = np.asarray(values, np.float64)
        rows = np.flatnonzero(weights)
        places = bins[rows], self._patient[rows]
        by_patient = sparse.csr_array((weights[rows], places), (bin_count, len(self._times)))
        return np.asarray(by_patient @ self._times)

    def total(self, values: ArrayLike) -> Draws:
        return np.asarray(self.totals(values, np.zeros_like(self._patient), 1)[0])

    def share(self, hits: Floats, among: Mask) -> Draws:
        return ratio(self.total(hits * among), self.total(among))

    def rate(self, hits: Floats, among: Mask) -> Figure:
        return self.as_rate(self.share(hits, among), among)

    def as_rate(self, draws: Draws, among: Mask) -> Figure:
        """A share of the rows `among`, with its counts."""
        rate, rows = figure(draws), int(among.sum())
        if rate["value"] is None:
            return {**rate, "count": 0, "of": 0}
        if rate["low"] == rate["high"]:
            # None of few, all of few, or one patient: every resample agrees, yet little is known.
            rate["low"], rate["high"] = _clopper_pearson(draws[0], self.patients(among))
        count = round(float(draws[0]) * rows, 1)
        return {**rate, "count": int(count) if count.is_integer() else count, "of": rows}


def figure(draws: Draws, confidence: float = CONFIDENCE) -> Figure:
    """The percentile interval, over the resamples in which the statistic is defined."""
    value, defined = float(draws[0]), draws[np.isfinite(draws)]
    if not np.isfinite(value):
        return {"value": None, "low": None, "high": None}
    low, high = map(float, np.quantile(defined, [(1 - confidence) / 2, (1 + confidence) / 2]))
    return {
        "value": round(value, 6),
        "low": round(min(low, value), 6),
        "high": round(max(high, value), 6),
    }


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.nan))


def _clopper_pearson(share: float, trials: int) -> tuple[float, float]:
    hits, misses, tail = share * trials, (1 - share) * trials, (1 - CONFIDENCE) / 2
    low = special.betaincinv(hits, misses + 1, tail) if share > 0 else 0
    high = special.betaincinv(hits + 1, misses, 1 - tail) if share < 1 else 1
    return round(float(low), 6), round(float(high), 6)
