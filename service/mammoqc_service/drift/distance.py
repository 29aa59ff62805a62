"""How far one set of studies lies from another, allowing for how much women differ."""

import math

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.calibration.profile import Moments
from mammoqc.imaging.levels import LEVELS

_LEAST_SPREAD = {"levels": list(LEVELS.values()), "score": [0.05]}


def distance(signal: str, before: Moments, after: Moments) -> float:
    """Hotelling's T², as the number of standard deviations that would be as rare by chance.

    Density and size move several grey levels together. A change of processing moves them in
    another way, which this test sees long before any one of them would show it.
    """
    size, total = len(before.mean), before.count + after.count
    if total < size + 10:
        return 0
    gap = np.subtract(after.mean, before.mean)
    old, new = _covariance(signal, before), _covariance(signal, after)
    pooled = (before.count * old + after.count * new) / total
    # The first is too small if a few recent studies have implants, the second for small sets.
    errors = pooled * (1 / before.count + 1 / after.count), old / before.count + new / after.count
    t2 = min(float(gap @ np.linalg.solve(error, gap)) for error in errors)
    freedom = total - size - 1
    return max(_as_normal(t2 * freedom / (size * (total - 2)), size, freedom), 0)


def movement(signal: str, before: Moments, after: Moments) -> Floats:
    """Of each mean, in standard deviations between the earlier studies."""
    spread = np.sqrt(np.diag(_covariance(signal, before)))
    return np.asarray(np.subtract(after.mean, before.mean) / spread, np.float32)


def _covariance(signal: str, moments: Moments) -> Floats:
    covariance = np.array(moments.covariance) * moments.count / max(moments.count - 1, 1)
    # Features have no unit, so their least spread is a share of their own.
    least = _LEAST_SPREAD.get(signal) or 0.1 * np.sqrt(np.diag(covariance)) + 1e-4
    return np.asarray(covariance + np.diag(np.square(least)))


def _as_normal(f: float, top: int, bottom: int) -> float:
    """Paulson's approximation to the F distribution, which understates distances in the tail."""
    a, b, root = 2 / (9 * top), 2 / (9 * bottom), math.cbrt(f)
    return ((1 - b) * root - (1 - a)) / math.sqrt(a + b * root**2)
