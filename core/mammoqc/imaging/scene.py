"""The picture that the patch detectors see: the breast, and whatever else is large."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.imaging.preprocessing import Case, Window, bounds_or_all

PATCH = 14
GRID = (24, 12)
SHAPE = (GRID[0] * PATCH, GRID[1] * PATCH)
MOST_STRETCH = 1.5  # a scene is stretched this far to fill the picture, and then padded
PLAIN_FEATURES = 5


@dataclass(frozen=True)
class Scene:
    window: Window
    picture: Gray  # of SHAPE

    @classmethod
    def of(cls, case: Case) -> Self:
        pixels = case.mammogram.pixels
        x, y, width, height = bounds_or_all(case.solid)
        aspect = SHAPE[0] / SHAPE[1]
        wide = max(width, round(height / aspect / MOST_STRETCH))
        high = max(height, round(width * aspect / MOST_STRETCH))
        window = Window(x, y - (high - height) // 2, wide, high)
        return cls(window, window.cut(pixels * case.solid, SHAPE))

    def plain_features(self) -> Floats:
        """For each patch, its brightness, which a network trained on photographs ignores."""
        patches = by_patch(self.picture).astype(np.float32) / 255
        lit = self.picture[self.picture > 0]
        tissue = np.median(lit) / 255 if lit.size else 0
        mean = patches.mean(1)
        columns = [(patches > 0).mean(1), mean, patches.max(1), patches.std(1), mean - tissue]
        return np.stack(columns, 1).astype(np.float32)

    def occupied(self) -> Mask:
        """Which patches hold more than a sliver of anything."""
        return np.asarray((by_patch(self.picture) > 0).mean(1) > 0.1)

    def labels(self, frame_labels: Gray) -> Gray:
        """A label image of the frame, cut as the picture was."""
        return cv2.resize(
            self.window.cut(frame_labels), SHAPE[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )


def by_patch(picture: Gray) -> Gray:
    """One row of pixels for each patch, in reading order."""
    blocks = picture.reshape(GRID[0], PATCH, GRID[1], PATCH).swapaxes(1, 2)
    return blocks.reshape(GRID[0] * GRID[1], PATCH * PATCH)
