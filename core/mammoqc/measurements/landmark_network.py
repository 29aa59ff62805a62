"""What the landmark network sees and answers. Its training builds on the same definitions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.imaging.preprocessing import Window, bounds_or_all

GRAPH = Path(__file__).with_name("landmarks.onnx")
SHAPE = (384, 224)  # of its picture
STRIDE = 4  # pixels of the picture along one cell of a map
# The first two hold logits over all cells, and the last a logit for each cell.
MAPS = ("nipple", "inframammary_fold", "muscle")
SIGNS = (  # a logit each, for the whole picture
    "oblique",
    "upside_down",
    "nipple_shown",
    "nipple_in_profile",
    "fold_shown",
    "fold_open",
    "sagging",
    "fat_behind_gland",
    "skin_fold",
    "back_lost",
    "side_lost",
    "front_lost",
)
MARGIN = 0.05  # of the breast's height: a faint nipple or skin line can lie outside its mask
MOST_STRETCH = 1.3
_DARK_GAIN = 40


@dataclass(frozen=True)
class Picture:
    """The breast with a margin round it."""

    window: Window
    pixels: Gray  # of SHAPE

    @classmethod
    def of(cls, frame: Gray, breast: Mask) -> Self:
        x, y, width, height = bounds_or_all(breast)
        margin = round(MARGIN * height)
        left = max(x - margin, 0)
        width, height = x + width + margin - left, height + margin
        aspect = SHAPE[0] / SHAPE[1]
        wide = max(width, round(height / aspect / MOST_STRETCH))
        high = max(height, round(width * aspect / MOST_STRETCH))
        window = Window(left, y - (high - height + margin) // 2, wide, high)
        return cls(window, window.cut(frame, SHAPE))

    @property
    def cell(self) -> Floats:
        """A cell's width and height, in the frame's pixels."""
        return np.asarray(
            np.array([self.window.width / SHAPE[1], self.window.height / SHAPE[0]]) * STRIDE
        )

    def to_frame(self, cells: Floats) -> Floats:
        """Points on a map, as points on the frame."""
        return np.asarray((cells + 0.5) * self.cell - 0.5 + (self.window.x, self.window.y))

    def to_cells(self, points: Floats) -> Floats:
        return np.asarray((points + 0.5 - (self.window.x, self.window.y)) / self.cell - 0.5)


def normalised(pixels: Floats) -> Floats:
    """From 0 for the darkest air to 1 for the brightest tissue, whatever the exposure."""
    dark, bright = _levels(pixels[::6, ::6], 0.05, 0.99)
    return np.asarray(
        np.clip((pixels.astype(np.float32) - dark) / max(bright - dark, 1e-3), 0, 1.2)
    )


def channels(picture: Floats) -> Floats:
    """A normalised picture in three windows: the tissue's greys, all greys, and the dark ones.

    The first shows the muscle in a pale, even breast, and the last a faint nipple.
    """
    sample = picture[::6, ::6]
    low = _levels(lit, 0.15)[0] if (lit := sample[sample > 0.15]).size else 0
    tissue = np.clip((picture - np.float32(low)) / np.float32(max(1 - low, 0.08)), -0.25, 1.2)
    dark = np.log(1 + _DARK_GAIN * picture) / np.float32(np.log(1 + _DARK_GAIN))
    return np.array([0.2 + 0.8 * tissue, picture, dark])


def _levels(values: Floats, *shares: float) -> list[float]:
    """Quantiles, at a fraction of the cost of NumPy's."""
    ordered = np.sort(values.astype(np.float32), axis=None)
    return [float(ordered[round(share * (ordered.size - 1))]) for share in shares]
