"""Grey images that were saved in colour."""

import cv2
import numpy as np

from mammoqc.reading.layout import Stored
from mammoqc.reading.refusal import Refusal

_CLEAR_CHROMA = 24 / 255
_ANNOTATED_SHARE = 0.1  # coloured marks and text cover less than this


def to_grey(rgb: Stored) -> Stored:
    step = max(1, max(rgb.shape) // 256)
    chroma = np.ptp(rgb[::step, ::step], axis=2)
    if (chroma > _CLEAR_CHROMA * np.iinfo(rgb.dtype).max).mean() > _ANNOTATED_SHARE:
        raise Refusal("colour_image", "The image is in colour, so it is not a mammogram.")
    return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)
