"""Grey images that were saved in colour."""

import cv2
import numpy as np

from mammoqc.reading.layout import Stored
from mammoqc.reading.margins import cut, find_content
from mammoqc.reading.refusal import Refusal

_CLEAR_CHROMA = 24 / 255
_ANNOTATED_SHARE = 0.1  # coloured marks and text cover less than this


def to_grey(rgb: Stored) -> Stored:
    grey = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)
    # The colour may be all in a frame round the image.
    if _is_coloured(rgb) and (grey.itemsize > 1 or _is_coloured(cut(rgb, find_content(grey)))):
        raise Refusal("colour_image", "The image is in colour, so it is not a mammogram.")
    return grey


def _is_coloured(rgb: Stored) -> bool:
    step = max(1, max(rgb.shape) // 256)
    chroma = np.ptp(rgb[::step, ::step], axis=2)
    return bool((chroma > _CLEAR_CHROMA * np.iinfo(rgb.dtype).max).mean() > _ANNOTATED_SHARE)
