"""An image's grey levels: what a change of processing, dose or detector moves. No model decides
them, so they can be compared across models."""

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.preprocessing import Case

# Stored in bundles and databases: a change to the list or to a formula needs a new name for them.
# Beside each is the least spread that it is taken to have, below which a change means nothing.
LEVELS = {
    "shadows": 2.0,  # these four in grey levels
    "brightness": 2.0,
    "highlights": 2.0,
    "background": 2.0,
    "contrast": 0.02,  # these three as logarithms
    "texture": 0.02,
    "noise": 0.02,
}
_STEP = 3  # every third row and column is plenty


def grey_levels(case: Case) -> Floats:
    """In the order of `LEVELS`."""
    pixels = case.mammogram.pixels
    inside = cv2.erode(case.breast[::_STEP, ::_STEP].astype(np.uint8), np.ones((5, 5), np.uint8))
    tissue = inside > 0 if inside.any() else inside == 0
    sparse = pixels[::_STEP, ::_STEP].astype(np.float32)
    fine = cv2.blur(pixels, (3, 3))[::_STEP, ::_STEP].astype(np.float32)
    coarse = cv2.blur(fine, (5, 5))
    shadows, dark, middle, bright, highlights = np.percentile(fine[tissue], [5, 25, 50, 75, 95])
    air = sparse[~case.solid[::_STEP, ::_STEP]]
    contrast = np.log(bright - dark + 1)
    texture = np.log(np.abs(fine - coarse)[tissue].mean() + 0.1)
    noise = np.log(np.abs(sparse - fine)[tissue].mean() + 0.1)
    background = np.median(air) if air.size else 0
    return np.array([shadows, middle, highlights, background, contrast, texture, noise], np.float32)
