"""Telling from the pixels alone whether an image is a negative."""

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.reading.resample import resample


def looks_inverted(pixels: Gray) -> bool:
    """Whether the background, which is smooth and lies towards the rim, is the brighter part."""
    rows, columns = pixels.shape
    small = resample(pixels, (max(rows // 4, 8), max(columns // 4, 8)))
    roughness = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    down, across = (np.abs(np.arange(n) - (n - 1) / 2) / n for n in small.shape)
    from_centre = np.maximum(down[:, None], across)  # 0.5 at the rim, where film has bright borders
    rim = (from_centre > 0.3) & (from_centre < 0.46)
    background = small[rim & (roughness <= np.quantile(roughness[rim], 0.3))]
    tissue = small[(from_centre < 0.46) & (roughness > np.median(roughness[rim]))]
    return bool(tissue.size and np.median(background) > np.median(tissue))
