"""Area resampling whose result is the same, bit for bit, however the image was flipped or turned.

The weights are integers and every sum stays within what its float type holds exactly, so the
order of additions cannot matter. As products of small matrices it is quicker than INTER_AREA too.
"""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray

Shape = tuple[int, int]
_BAND = 8  # output rows in one product


def resample(image: Gray, shape: Shape, *, step: int = 1, full_shape: Shape | None = None) -> Gray:
    """Scale to `shape`. `image` may sample one of `full_shape` at every `step`-th pixel."""
    rows, columns = full_shape or image.shape
    if image.shape == shape and step == 1:
        return image
    if (
        step == 1
        and rows % 2 == columns % 2 == 0
        and rows >= 4 * shape[0]
        and columns >= 4 * shape[1]
    ):
        rows, columns = rows // 2, columns // 2  # OpenCV's halving is exact, and quicker still
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    down, height = _sum_rows(image, rows, shape[0], step, np.float32)
    both, width = _sum_rows(down.T, columns, shape[1], step, np.float64)
    both /= height * width
    return np.rint(both, out=both).T.astype(np.uint8, order="C")


def _sum_rows(image: Floats, full: int, count: int, step: int, dtype: Any) -> tuple[Floats, int]:
    bands, total = _bands(len(image), full, count, step)
    sums = np.empty((count, image.shape[1]), dtype)
    for targets, sources, weights in bands:
        np.matmul(weights.astype(dtype), image[sources].astype(dtype), out=sums[targets])
    return sums, total


@lru_cache(maxsize=64)
def _bands(
    length: int, full: int, count: int, step: int
) -> tuple[list[tuple[slice, slice, Floats]], int]:
    """How much of each source row lies in each target row, and what those weights add up to."""
    # Positions are counted in 1 / (2 * count) of a full-size pixel, which makes them whole.
    edges = (2 * step * np.arange(length + 1) + 1 - step) * count
    centres = (2 * np.arange(count) + 1) * full
    radius = max(full, step * count)  # never under one source row: enlarging interpolates linearly
    edges[0], edges[-1] = -radius, 2 * full * count + radius  # the outermost rows go on
    bands = []
    for first in range(0, count, _BAND):
        targets = slice(first, first + _BAND)
        low, high = centres[targets, None] - radius, centres[targets, None] + radius
        start, stop = edges.searchsorted(low.min(), "right") - 1, edges.searchsorted(high.max())
        weights = np.diff(edges[start : stop + 1].clip(low, high))
        bands.append((targets, slice(start, stop), weights.astype(np.float32)))
    return bands, 2 * radius
