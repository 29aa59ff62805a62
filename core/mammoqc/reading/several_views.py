"""Telling that one picture holds two or more views, as a hanging on a screen does."""

from itertools import combinations
from typing import Literal

import cv2
import numpy as np

from mammoqc.arrays import Gray, Mask

_STEP = 4  # pixels between samples
_SKIN_LEVEL = 0.07  # of the grey range
# The step across a seam, over the usual one nearby. A tall picture is seldom a hanging.
_SEAM_IF_WIDE, _SEAM_IF_TALL = 1.6, 2.4
_DETECTOR = (1.18, 1.34)  # its longer side over its shorter one
_LEAST_VIEW = 0.02  # of the picture
_LEAST_BESIDE_LARGEST = 0.2
_SOLID = np.ones((5, 5), np.uint8)


def shows_several_views(pixels: Gray) -> bool:
    """Whether two breasts lie side by side, each with an upright chest wall of its own."""
    rows = pixels[::_STEP]
    small = rows[:, ::_STEP]
    dark, bright = np.quantile(small[::2, ::2], [0.02, 0.98])
    skin = dark + _SKIN_LEVEL * (bright - dark)
    lit = (small > skin).astype(np.uint8)
    if _is_a_frame_on_its_side(lit):
        return False
    if (seam := _seam(rows, skin)) is not None:
        lit[:, seam // _STEP] = 0
    solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, _SOLID, borderValue=0)
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    least = max(_LEAST_VIEW * solid.size, _LEAST_BESIDE_LARGEST * max(areas, default=0))
    bodies = [
        cv2.drawContours(np.zeros_like(solid), [outline], 0, 1, cv2.FILLED) > 0
        for outline, area in zip(outlines, areas, strict=True)
        if area >= least
    ]
    views = [body for body in bodies if _chest_wall(body)]
    return any(_side_by_side(*pair) and not _parts_of_one(*pair) for pair in combinations(views, 2))


def _is_a_frame_on_its_side(lit: Gray) -> bool:
    """A detector's proportions, with a chest wall along the top or bottom and air opposite it."""
    rows, columns = lit.shape
    air, wall = sorted((int(lit[1].sum()), int(lit[-2].sum())))
    detector = _DETECTOR[0] <= columns / rows <= _DETECTOR[1]
    return detector and air < 0.02 * columns and wall > 0.7 * int(lit.sum(1).max())


def _seam(rows: Gray, skin: float) -> int | None:
    """The column near the middle at which two pictures meet, as views do back to back."""
    columns: int = rows.shape[1]
    width = columns / (_STEP * len(rows))  # over the height
    if width > 1.05 and cv2.absdiff(rows, rows[:, ::-1]).mean() < 0.5:
        return columns // 2  # a picture and its mirror image meet without a step
    first = columns // 4
    middle = rows[:, first : columns - first]
    left, right = middle[:, :-2], middle[:, 2:]
    steps = (cv2.absdiff(left, right) * (np.minimum(left, right) > int(skin))).mean(0)
    best = int(steps.argmax())
    nearby = np.median(steps[max(best - 12, 0) : best + 13])
    least = _SEAM_IF_TALL if width < 0.9 else _SEAM_IF_WIDE
    return first + best + 1 if steps[best] > least * nearby else None


def _side_by_side(one: Mask, other: Mask) -> bool:
    rows = one.any(1), other.any(1)
    return bool(np.sum(rows[0] & rows[1]) > 0.5 * min(rows[0].sum(), rows[1].sum()))


def _parts_of_one(one: Mask, other: Mask) -> bool:
    """A strand of tissue can pass for a seam, and cut one breast in two."""
    widths = [body.sum(1)[body.any(1)] for body in (one, other)]
    if _chest_wall(one) == _chest_wall(other):  # its back, and the shorter part in front
        return min(map(len, widths)) < 0.65 * max(map(len, widths))
    # One that lies on its side has both halves widest at the top, or at the bottom.
    return any(
        all(width[end].max() >= 0.85 * width.max() for width in widths)
        for end in (slice(4), slice(-4, None))
    )


def _chest_wall(body: Mask) -> Literal["left", "right"] | None:
    """The straight side of a body that is round at the other. A label or a border is a box."""
    lengths = body.sum(0)[body.any(0)]
    height, depth = body.any(1).sum(), len(lengths)
    if not 0.3 * depth <= height <= 8 * depth or body.sum() > 0.9 * height * depth:
        return None

    def narrows(inwards: Gray) -> bool:
        return bool(inwards[:4].max() >= 0.7 * height and inwards[-2:].max() <= 0.6 * height)

    return "left" if narrows(lengths) else "right" if narrows(lengths[::-1]) else None
