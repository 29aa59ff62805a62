"""The lines of an anti-scatter grid that did not move, or that the device did not filter out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammoqc.arrays import Floats, Gray

_STRIPS = 16
_LENGTH, _WIDTH = 128, 16  # pixels; narrow, so that lines at a slight slant still add up
_LOWEST = 8  # cycles in a strip; below that lies tissue
_WINDOW = np.hanning(_LENGTH).astype(np.float32)


def grid_line_strength(fine: Gray, points: Floats) -> float:
    """The amplitude of the strongest regular lines, over the noise of one pixel.

    `points` lie well inside the breast, as x and y in the pixels of `fine`.
    """
    some = points[:: -(-len(points) // _STRIPS)].astype(int)
    return max(_strength(fine, some[:, ::-1]), _strength(fine.T, some))


def _strength(image: Gray, centres: Floats) -> float:
    if image.shape[1] < _LENGTH:
        return 0
    shape = np.array([_WIDTH, _LENGTH])
    corners = (centres - shape // 2).clip(0, image.shape - shape)
    strips = sliding_window_view(image, (_WIDTH, _LENGTH))[corners[:, 0], corners[:, 1]]
    strips = strips.astype(np.float32)
    noise = np.median(np.diff(strips, axis=1).std((1, 2))) / np.sqrt(2)
    profiles = strips.mean(1) - strips.mean((1, 2))[:, None]
    power = np.median(np.abs(np.fft.rfft(profiles * _WINDOW, 2 * _LENGTH)) ** 2, 0)
    around = np.median(sliding_window_view(np.pad(power, 10, "reflect"), 21), 1)
    amplitude = 2 * np.sqrt(max((power - around)[2 * _LOWEST :].max(), 0)) / _WINDOW.sum()
    return float(amplitude / max(noise, 0.5))
