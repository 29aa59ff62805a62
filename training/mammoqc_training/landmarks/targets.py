"""One example as the network's input and the answers that it should give, and the loss."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import smooth_l1_loss

from mammoqc.arrays import Floats
from mammoqc.imaging.preprocessing import bounds_or_all
from mammoqc.measurements.landmark_network import (
    MAPS,
    SHAPE,
    SIGNS,
    STRIDE,
    Picture,
    channels,
    normalised,
)
from mammoqc_training.landmarks.additions import with_additions
from mammoqc_training.landmarks.distortion import distorted
from mammoqc_training.landmarks.examples import Example
from mammoqc_training.landmarks.looks import restyled

CELLS = SHAPE[0] // STRIDE, SHAPE[1] // STRIDE
SPREADS = {"nipple": 0.8, "inframammary_fold": 1.2}  # of a point's map, in cells
GUESSED_SPREAD = 2.0  # of a nipple that could not be seen, and was placed by the ducts
SHOWN = {"nipple": "nipple_shown", "inframammary_fold": "fold_shown"}
ROWS_ABOVE = 3  # how far the muscle's map goes on above the breast, in cells
SIGN_WEIGHT = 0.35


class Target(NamedTuple):
    """NaN stands for what is not known."""

    picture: Floats
    maps: Floats
    signs: Floats


def varied_target(example: Example, random: np.random.Generator) -> Target:
    example = distorted(with_additions(example, random), random)
    return target_of(example, lambda picture: restyled(picture, random))


def target_of(example: Example, restyle: Callable[[Floats], Floats] = np.asarray) -> Target:
    picture = Picture.of(example.case.mammogram.pixels, example.case.breast)
    signs, maps = dict(example.signs), np.full((len(MAPS), *CELLS), np.nan, np.float32)
    for name, points in example.points.items():
        if name == "muscle_edge":
            maps[MAPS.index("muscle")] = _behind(picture.to_cells(points), example.oblique)
            top = picture.to_cells(np.array(bounds_or_all(example.case.breast)[:2]))[1]
            maps[MAPS.index("muscle"), : max(round(top) - ROWS_ABOVE, 0)] = 0
            continue
        signs[SHOWN[name]] = len(points) > 0
        if len(points):
            guessed = name == "nipple" and "nipple_in_profile" not in signs
            spread = GUESSED_SPREAD if guessed else SPREADS[name]
            maps[MAPS.index(name)] = _blob(picture.to_cells(points[0]), spread)
    if signs.get("nipple_shown") is False:
        signs.pop("nipple_in_profile", None)
    return Target(
        channels(restyle(normalised(picture.pixels))),
        maps,
        np.array([signs.get(sign, np.nan) for sign in SIGNS], np.float32),
    )


def _blob(centre: Floats, spread: float) -> Floats:
    down, across = np.indices(CELLS)
    logits = -((across - centre[0]) ** 2 + (down - centre[1]) ** 2) / (2 * spread**2)
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


def _behind(edge: Floats, oblique: bool) -> Floats:
    """The share of each cell that lies behind the muscle's edge."""
    drawn = np.zeros(SHAPE, np.uint8)
    if len(edge):
        edge = (edge[np.argsort(edge[:, 1])] + 0.5) * STRIDE - 0.5
        if not oblique and len(edge) > 2:  # a lens, of which the marks give the ends and the middle
            y = np.linspace(edge[0, 1], edge[-1, 1], 16)
            edge = np.stack([np.polyval(np.polyfit(edge[:, 1], edge[:, 0], 2), y), y], 1)
        elif oblique:  # it goes on upward, so that no row at the top is covered only in part
            edge = np.vstack([edge[0] + 4 * (edge[0] - edge[1]), edge])
        behind = np.array([(-SHAPE[1], edge[-1, 1]), (-SHAPE[1], edge[0, 1])])
        outline = np.round(16 * np.vstack([edge - (0.5, 0), behind])).astype(np.int32)
        cv2.fillPoly(drawn, [outline], (255,), shift=4)
    return cv2.resize(drawn, CELLS[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def loss_of(maps: Tensor, signs: Tensor, wanted_maps: Tensor, wanted_signs: Tensor) -> Tensor:
    known = ~wanted_maps[:, :, 0, 0].isnan()
    wanted = wanted_maps.nan_to_num()
    blobs, chances = wanted[:, :2].flatten(2), maps[:, :2].flatten(2).log_softmax(2)
    points = (torch.xlogy(blobs, blobs) - blobs * chances).sum(2)
    area = cross_entropy(maps[:, 2], wanted[:, 2], reduction="none").mean((1, 2))
    widths, wanted_widths = maps[:, 2].sigmoid().sum(2), wanted[:, 2].sum(2)
    width = smooth_l1_loss(widths, wanted_widths, reduction="none", beta=0.5).mean(1)
    muscle = 20 * area + 1.5 * width + 5 * _tilt(widths - wanted_widths, wanted_widths > 0.5).abs()
    by_map = torch.stack([points[:, 0], 0.4 * points[:, 1], muscle], 1)
    by_sign = cross_entropy(signs, wanted_signs.nan_to_num(), reduction="none")
    total = (by_map * known).sum() + SIGN_WEIGHT * (by_sign * ~wanted_signs.isnan()).sum()
    return total / len(maps)


def _tilt(errors: Tensor, counted: Tensor) -> Tensor:
    """The slope of a line through the counted rows' errors, which is the error of the angle."""
    rows = torch.arange(errors.shape[1], device=errors.device) * counted
    centred = (rows - rows.sum(1, keepdim=True) / counted.sum(1, keepdim=True).clamp(1)) * counted
    return (centred * errors).sum(1) / centred.square().sum(1).clamp(300)
