"""Rates and means with their intervals, and when a rate may be called different."""

import math
from typing import Literal, Self

from pydantic import BaseModel, Field

Z_95 = 1.959964
FEWEST_SHOWN = 30  # pages and the report give no percentage of fewer
FEWEST_COMPARED = 100
# Many rates are compared at once, and one woman's images are alike. So a difference needs the
# 99.8% limits of a funnel plot.
_Z_COMPARED = 3.090232


class Rate(BaseModel):
    count: int
    of: int
    value: float
    low: float = Field(description="Of Wilson's 95% interval")
    high: float
    differs: Literal["above", "below"] | None = Field(
        None, description=f"From the programme, beyond chance. Never of under {FEWEST_COMPARED}."
    )

    @classmethod
    def from_counts(cls, count: int, of: int, programme: float | None = None) -> Self:
        low, high = _wilson(count, of, Z_95)
        differs = None
        if programme is not None and of >= FEWEST_COMPARED:
            least, most = _wilson(count, of, _Z_COMPARED)
            differs = "above" if programme < least else "below" if programme > most else None
        return cls(count=count, of=of, value=count / of, low=low, high=high, differs=differs)


class Mean(BaseModel):
    count: int
    value: float
    low: float | None = Field(description=f"Of the 95% interval; null of under {FEWEST_SHOWN}")
    high: float | None

    @classmethod
    def from_sums(cls, count: int, total: float, squares: float) -> Self:
        mean = total / count
        if count < FEWEST_SHOWN:
            return cls(count=count, value=mean, low=None, high=None)
        half = Z_95 * math.sqrt(max(squares - total * mean, 0) / (count - 1) / count)
        return cls(count=count, value=mean, low=mean - half, high=mean + half)


def _wilson(count: int, of: int, z: float) -> tuple[float, float]:
    centre = (count + z**2 / 2) / (of + z**2)
    half = z * math.sqrt(count * (of - count) / of + z**2 / 4) / (of + z**2)
    return centre - half if count else 0, centre + half if count < of else 1
