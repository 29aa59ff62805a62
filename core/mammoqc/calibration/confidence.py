"""The chance that a classifier's hint is right, which its own certainty overstates."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats
from mammoqc.result import Category

_MOST_ODDS = 12.0  # as a logarithm; only simulations go further


class Confidence(BaseModel, frozen=True):
    """A logistic regression on a hint's evidence, with a base rate for each category."""

    weights: list[float]
    intercepts: dict[Category, float]

    def __call__(self, category: Category, evidence: Sequence[float] | Floats) -> float:
        odds = self.intercepts[category] + np.dot(self.weights, bounded(evidence))
        return float(1 / (1 + np.exp(-odds)))


def bounded(evidence: Sequence[float] | Floats) -> Floats:
    return np.clip(evidence, -_MOST_ODDS, _MOST_ODDS)
