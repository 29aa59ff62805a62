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
    """The straight line along the muscle's front edge."""

    lower: Point  # where it meets the chest-wall edge
    upper: Point
    bulge: float  # of the edge's middle in front of its ends, as a share of its length

    @classmethod
    def along(cls, edge: Floats, wall: float) -> Self:
        """Fit it through the edge's lowest point. The edge is a few marks, or one for each row."""
        across, down = edge[np.argsort(edge[:, 1])].T
        y = np.linspace(down[0], down[-1], _SAMPLES)
        x = np.interp(y, down, across)
        weights, up = np.linspace(1, _LOWER_END_WEIGHT, _SAMPLES), y - y[-1]
        slope = np.sum(weights * up * (x - x[-1])) / np.sum(weights * up**2)
        # An edge that stops short of the chest wall goes on to it, but at most as far again.
        further = np.clip((wall - x[-1]) / slope, up[0] / 2, -up[0]) if slope < 0 else 0
        curvature = np.polyfit(np.linspace(-1, 1, _SAMPLES), x, 2)[0]
        return cls(
            (float(x[-1] + slope * further), float(y[-1] + further)),
            (float(x[-1] + slope * up[0]), float(y[0])),
            float(-curvature / (1 + slope**2) / -up[0]),
        )

    @classmethod
    def before(cls, edge: Floats) -> Self:
        """On a CC view the muscle is a lens. The line touches its front, along the chest wall."""
        front, down = float(edge[:, 0].max()), edge[:, 1]
        return cls((front, float(down.max())), (front, float(down.min())), 0)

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
