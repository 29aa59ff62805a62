"""Telling from two previews whether they show the same exposure.

A copy in another transfer syntax cannot be compared exactly. Its window may have been corrected,
and JPEG 2000 may be decoded at reduced size. But the fine pattern of the tissue stays:
each spot is still brighter, or still darker, than its surroundings.
"""

import cv2
import numpy as np

from mammoqc.arrays import Floats

_SIDE = 160
_FLAT = 0.4  # grey levels; a spot that differs less from its surroundings is left out
_FEWEST_SPOTS = 400
# Among 40 real mammograms, copies in another window or at half size agreed by at least 0.81, and
# two different images by at most 0.16.
_SAME = 0.6


def same_exposure(first: bytes, second: bytes) -> bool:
    return agreement(first, second) >= _SAME


def agreement(first: bytes, second: bytes) -> float:
    """1 for the same pattern or its negative, and about 0 for unrelated ones."""
    one, other = _pattern(first), _pattern(second)
    textured = np.minimum(np.abs(one), np.abs(other)) > _FLAT
    if textured.sum() < _FEWEST_SPOTS:
        return 0
    return abs(float(np.sign(one * other)[textured].mean()))


def _pattern(jpeg: bytes) -> Floats:
    preview = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))
    small = cv2.resize(preview.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(small - cv2.blur(small, (3, 3)), np.float32)
