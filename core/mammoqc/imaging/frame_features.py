"""Numbers that describe the whole frame, which a crop would hide."""

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.preprocessing import Case, bounds

EDGE = 6  # pixels; a breast this near an edge touches it


def placement_features(case: Case) -> Floats:
    """Where the breast lies, and how much of it each edge of the frame cuts."""
    mask = case.breast
    rows, columns = mask.shape
    x, y, width, height = bounds(mask) or (0, 0, 1, 1)
    depths = mask.sum(1)
    deepest = np.flatnonzero(depths >= 0.9 * depths.max()).mean()
    features = [
        x / columns,
        mask[:, :EDGE].any(1).sum() / height,
        mask[:, -EDGE:].any(1).sum() / height,
        mask[:EDGE].any(0).sum() / width,
        mask[-EDGE:].any(0).sum() / width,
        np.log(width / rows),
        np.log(height / rows),
        (y + height / 2) / rows,
        deepest / rows,
        (deepest - y) / height,
        depths.sum() / (width * height),
    ]
    return np.array(features, np.float32)


def exposure_features(case: Case) -> Floats:
    """The grey levels of tissue and air, and the tissue's noise and structure."""
    pixels = case.mammogram.pixels.astype(np.float32)
    fine = cv2.GaussianBlur(pixels, (0, 0), 1)
    coarse = cv2.blur(fine, (15, 15))
    inside = cv2.erode(case.breast.astype(np.uint8), np.ones((13, 13), np.uint8))[::2, ::2] > 0
    if not inside.any():
        inside[:] = True
    rough, tissue, smooth = (image[::2, ::2][inside] for image in (pixels, fine, coarse))
    air = pixels[::2, ::2][~case.solid[::2, ::2]]
    darkest, dark, middle, bright, brightest = np.percentile(tissue, [2, 20, 50, 80, 99])
    air_level = np.median(air) if air.size else darkest
    features = [
        *np.array([darkest, dark, middle, bright, brightest, air_level]) / 255,
        np.log(middle + 2),
        np.log(brightest - darkest + 2),
        np.log(max(middle - air_level, 0) + 2),
        np.mean(tissue > brightest - 3),  # clipped at white
        np.mean(tissue < darkest + 3),  # or at black
        np.log(np.median(np.abs(rough - tissue)) + 1),
        np.log(np.median(np.abs(tissue - smooth)) + 1),
    ]
    return np.array(features, np.float32)
