"""The scale that every score shares: -log10 of the share of ordinary images that score higher."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats

KNOT_STEP = 0.15  # in score
LEAST_ABOVE = 8  # images above the last knot; with fewer, a quantile is mostly noise
LAST_KNOT = 2.3  # further out, an unlabelled archive holds more outliers than ordinary images
TAIL_SPAN = 0.9  # the stretch of scores below the last knot whose slope the tail continues


class Scale(BaseModel, frozen=True):
    """A rising map from raw value to score: linear between knots, and on past the last one."""

    raws: list[float]
    scores: list[float]
    raw_per_decade: float  # past the last knot, this much more raw value is ten times rarer

    def __call__(self, raw: float) -> float:
        if raw > self.raws[-1]:
            return self.scores[-1] + (raw - self.raws[-1]) / self.raw_per_decade
        return float(np.interp(raw, self.raws, self.scores))

    @classmethod
    def fit(cls, values: Floats, last_knot: float = LAST_KNOT) -> Self:
        """Fit to the raw values of ordinary images."""
        values = np.asarray(values, np.float64)
        last = min(np.log10(max(len(values) / LEAST_ABOVE, 4)), last_knot)
        levels = np.linspace(0, last, round(last / KNOT_STEP) + 1)
        quantiles = np.quantile(values, 1 - 10**-levels)
        start = max(last - TAIL_SPAN, np.log10(2))
        rise = quantiles[-1] - np.interp(start, levels, quantiles)
        # Where many images share one value (no bright region, no line), it gets the lowest score.
        raws, first = np.unique(quantiles, return_index=True)
        if rise > 0 and len(raws) > 2:
            slope = float(rise / (last - start))
            return cls(raws=raws.tolist(), scores=levels[first].tolist(), raw_per_decade=slope)

        # Too many ties to show a tail. All that is known is how rare the highest value is.
        gap = float(values.max() - raws[-1])
        highest = raws[-1] + (gap or 1e-6)
        rarest = max(np.log10(len(values) + 1), last)
        return cls(raws=[*raws, highest], scores=[*levels[first], rarest], raw_per_decade=gap or 1)
