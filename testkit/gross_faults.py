"""Faults that spoil a whole picture, on 8-bit pixels as they are displayed."""

from functools import partial

import numpy as np


def scaled(pixels, gain, offset=0):
    return np.clip(np.rint(pixels * np.float32(gain) + offset), 0, 255).astype(np.uint8)


def noisy(pixels, spread):
    noise = np.random.default_rng(0).standard_normal(pixels.shape, np.float32) * spread
    return scaled(pixels + noise * (pixels > 8), 1)


def blanked(pixels, grey, down, across=(0, 1)):
    """`down` and `across` are shares of the frame. `across` starts at the brighter side."""
    rows, columns = pixels.shape
    if pixels[:, : columns // 2].mean() < pixels[:, columns // 2 :].mean():
        across = 1 - across[1], 1 - across[0]
    top, bottom = (round(share * rows) for share in down)
    left, right = (round(share * columns) for share in across)
    pixels = pixels.copy()
    pixels[top:bottom, left:right] = grey
    return pixels


EXPOSURES = {
    "a tenth of the brightness": partial(scaled, gain=0.1),
    "a quarter of the brightness": partial(scaled, gain=0.25),
    "saturated threefold": partial(scaled, gain=3),
    "saturated fourfold": partial(scaled, gain=4),
    "saturated eightfold": partial(scaled, gain=8),
    "washed out": partial(scaled, gain=0.25, offset=110),
    "noise of 40 grey levels": partial(noisy, spread=40),
}
BLOCKS = {
    f"{place} {colour}": partial(blanked, grey=grey, **where)
    for place, where in {
        "lower half": {"down": (0.5, 1)},
        "upper half": {"down": (0, 0.5)},
        "chest-wall half": {"down": (0, 1), "across": (0, 0.5)},
        "lower quarter at the chest wall": {"down": (0.5, 1), "across": (0, 0.5)},
        "band of a fifth": {"down": (0.4, 0.6)},
    }.items()
    for colour, grey in {"black": 0, "white": 255}.items()
}
FAULTS = EXPOSURES | BLOCKS
CATEGORIES = dict.fromkeys(EXPOSURES, "incorrect_exposure") | dict.fromkeys(
    BLOCKS, "improper_radiography"
)
