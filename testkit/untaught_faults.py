"""Faults that the simulator does not draw, so that no network was taught them.

Each takes a working frame and a point in the breast, and changes the frame in place.
"""

import cv2
import numpy as np


def _patch(pixels, x, y, half):
    return pixels[max(y - half, 0) : y + half, max(x - half, 0) : x + half]


def wire_mesh(pixels, x, y):
    patch = _patch(pixels, x, y, 60)
    patch[::10] = patch[:, ::10] = 255


def large_letters(pixels, x, y):
    cv2.putText(pixels, "TEST", (max(x - 70, 0), y), cv2.FONT_HERSHEY_DUPLEX, 2, 255, 5)


def chessboard(pixels, x, y):
    patch = _patch(pixels, x, y, 48)
    patch[(np.indices(patch.shape) // 12).sum(0) % 2 == 0] //= 3


def coarse_blocks(pixels, x, y):
    small = cv2.resize(pixels, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA)
    pixels[:] = cv2.resize(small, pixels.shape[::-1], interpolation=cv2.INTER_NEAREST)


def wrapped_greys(pixels, x, y):
    pixels *= 3  # overflows, as a wrong bit depth does


def shifted_rows(pixels, x, y):
    for top in range(0, len(pixels), 24):
        pixels[top : top + 12] = np.roll(pixels[top : top + 12], 30, axis=1)


def swirl(pixels, x, y):
    down, across = np.indices(pixels.shape, np.float32)
    offset = (across - x) + 1j * (down - y)
    turned = (offset * np.exp(5j * np.exp(-((np.abs(offset) / 70) ** 2)))).astype(np.complex64)
    pixels[:] = cv2.remap(pixels, turned.real + x, turned.imag + y, cv2.INTER_LINEAR)


def double_exposure(pixels, x, y):
    turn = cv2.getRotationMatrix2D((x, y), 35, 1)
    pixels[:] = cv2.addWeighted(
        pixels, 0.6, cv2.warpAffine(pixels, turn, pixels.shape[::-1]), 0.6, 0
    )


UNTAUGHT = [
    wire_mesh,
    large_letters,
    chessboard,
    coarse_blocks,
    wrapped_greys,
    shifted_rows,
    swirl,
    double_exposure,
]
