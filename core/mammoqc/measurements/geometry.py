"""The lines of positioning, on an upright image whose chest wall is on the left."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.mammogram import Point

_SAMPLES = 32
_LOWER_END_WEIGHT = 3  # against the top, where the muscle flares into the armpit


@dataclass(frozen=True)
class MuscleLine:
    """The straight line along an oblique view's muscle edge."""

    lower: Point  # where it meets the chest-wall edge, or where the muscle ends before that
    upper: Point
    bulge: float  # of the edge's middle in front of its ends, as a share of its length

    @classmethod
    def along(cls, edge: Floats, wall: float) -> Self:
        """Fit it to points of the edge, which may be a few marks or one for every row."""
        across, down = edge[np.argsort(edge[:, 1])].T
        y = np.linspace(down[0], down[-1], _SAMPLES)
        x = np.interp(y, down, across)
        weights = np.sqrt(np.linspace(1, _LOWER_END_WEIGHT, _SAMPLES))
        slope, offset = np.polyfit(y, x, 1, w=weights)
        length = math.hypot(x[-1] - x[0], y[-1] - y[0])
        curvature = np.polyfit(np.linspace(-1, 1, _SAMPLES), x, 2)[0]
        bottom = min(y[-1], (wall - offset) / slope) if slope < 0 else y[-1]
        bottom = max(bottom, y[1])
        return cls(
            (float(slope * bottom + offset), float(bottom)),
            (float(slope * y[0] + offset), float(y[0])),
            float(-curvature / math.hypot(1, slope) / length),
        )

    @property
    def direction(self) -> Floats:
        """A unit vector, upward."""
        step = np.subtract(self.upper, self.lower)
        return np.asarray(step / np.hypot(*step))

    @property
    def angle(self) -> float:
        """From the chest-wall edge, in degrees."""
        return math.degrees(math.atan2(self.direction[0], -self.direction[1]))

    def foot(self, point: Point) -> Point:
        """Where the perpendicular from a point meets the line, which goes on past its ends."""
        x, y = self.lower + self.direction * (np.subtract(point, self.lower) @ self.direction)
        return float(x), float(y)

    def reach(self, point: Point) -> float:
        """How far the lower end lies below that foot. Negative if it stops short."""
        return float(np.subtract(point, self.lower) @ self.direction)


def nipple_line(nipple: Point, muscle: MuscleLine | None, wall: float) -> Point:
    """The far end of the posterior nipple line: on the muscle, or else on the chest-wall edge."""
    if muscle is None:
        return wall, nipple[1]
    foot = muscle.foot(nipple)
    if foot[0] >= wall or nipple[0] <= wall:
        return foot
    share = (nipple[0] - wall) / (nipple[0] - foot[0])
    return wall, nipple[1] + share * (foot[1] - nipple[1])
