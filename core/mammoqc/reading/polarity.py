"""Telling from the pixels alone whether an image is a negative."""

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.reading.resample import resample


def looks_inverted(pixels: Gray) -> bool:
    """Whether the background, which is smooth and lies towards the rim, is the brighter part.

    Metal and implants are smooth too, and a label can fill a corner, so three zones vote.
    """
    rows, columns = pixels.shape
    small = resample(pixels, (max(rows // 4, 32), max(columns // 4, 32)))
    roughness = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    down, across = (np.abs(np.arange(n) - (n - 1) / 2) / n for n in small.shape)
    from_centre = np.maximum(down[:, None], across)  # 0.5 at the rim, where film has bright borders
    rim = (from_centre > 0.3) & (from_centre < 0.46)
    corners = rim & (np.minimum(down[:, None], across) > 0.3)
    edge = (from_centre > 0.43) & (from_centre < 0.48)
    tissue = small[(from_centre < 0.46) & (roughness > np.median(roughness[rim]))]
    backgrounds = [
        np.median(small[zone & (roughness <= np.quantile(roughness[zone], 0.3))])
        for zone in (rim, corners, edge)
    ]
    return bool(tissue.size and np.median(backgrounds) > np.median(tissue))
