"""Finding the nipple, the muscle and the inframammary fold on the working frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.mammogram import Point
from mammoqc.measurements.landmark_network import SIGNS, Picture, channels, normalised

Network = Callable[[Floats], list[Floats]]  # from pictures to maps and signs

_PEAK_CELLS = 3  # a point is the mean of its map within this distance of the peak
_LEAST_PEAK = 0.2  # of the map's whole weight
_LEAST_MUSCLE_ROWS = 5
_LEAST_MUSCLE_CELLS = 1.2  # across a row


@dataclass(frozen=True)
class Anatomy:
    """In the working frame's pixels. What was not found is None."""

    nipple: Point | None
    inframammary_fold: Point | None
    muscle_edge: Floats | None  # points of its front edge, from top to bottom
    signs: Mapping[str, float]  # how likely each of the network's signs is


def find_anatomy(network: Network, frame: Gray, breast: Mask) -> Anatomy:
    picture = Picture.of(frame, breast)
    maps, logits = network(channels(normalised(picture.pixels))[None])
    nipple, fold, muscle = maps[0]
    signs = dict(zip(SIGNS, _chances(logits[0]).tolist(), strict=True))
    return Anatomy(
        _peak(nipple, picture) if signs["nipple_shown"] > 0.5 else None,
        _peak(fold, picture) if signs["fold_shown"] > 0.5 else None,
        _front_edge(_chances(muscle), picture, breast),
        signs,
    )


def _chances(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def _peak(logits: Floats, picture: Picture) -> Point | None:
    weights = np.exp(logits - logits.max())
    weights /= weights.sum()
    row, column = np.unravel_index(cv2.blur(weights, (3, 3)).argmax(), weights.shape)
    top, left = max(int(row) - _PEAK_CELLS, 0), max(int(column) - _PEAK_CELLS, 0)
    weights = weights[top : row + _PEAK_CELLS + 1, left : column + _PEAK_CELLS + 1]
    down, across = np.indices(weights.shape)
    weights *= np.hypot(down + top - row, across + left - column) <= _PEAK_CELLS + 0.5
    if weights.sum() < _LEAST_PEAK:
        return None
    centre = np.array([np.average(axis, weights=weights) for axis in (across, down)])
    x, y = picture.to_frame(np.add(centre, (left, top)))
    return float(x), float(y)


def _front_edge(chances: Floats, picture: Picture, breast: Mask) -> Floats | None:
    """All behind the muscle counts as covered, so a row's sum is the edge's place."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats((chances > 0.5).astype(np.uint8))
    if count < 2:
        return None
    largest = (labels == 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8)
    chances = chances * cv2.dilate(largest, np.ones((1, 9), np.uint8))
    widths = np.maximum.accumulate(chances[:, ::-1], axis=1).sum(1)
    edge = picture.to_frame(np.stack([widths - 0.5, np.arange(len(widths))], 1))
    on_frame = edge[(edge[:, 1] >= 0) & (edge[:, 1] <= len(breast) - 1)]
    rows = breast[np.round(on_frame[:, 1]).astype(int)]
    # The map also covers the black above and behind the breast, where there is no edge.
    depths = on_frame[:, 0] + 0.5 - rows.argmax(1)
    edge = on_frame[rows.any(1) & (depths > _LEAST_MUSCLE_CELLS * picture.cell[0])]
    return edge if len(edge) >= _LEAST_MUSCLE_ROWS else None
