"""Turning an image upright, with the chest wall on the left.

Each rule scores one pose, and is applied to every pose in turn. So a mirrored or rotated copy
gets the same scores in another order, and ends as the same pixels. The exception is a badly
misplaced breast, for which the frame's shape counts more in a tall picture than in a wide one.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.mammogram import Pose
from mammoqc.reading.frame import Frame
from mammoqc.reading.resample import resample

_SHRINK = 5
# Shares of the grey range. The lowest finds faint skin, the highest gets above a noisy background.
_LEVELS = (0.03, 0.07, 0.15)
_LONG_EDGE_OF_CROP, _LONG_EDGE_OF_FRAME, _LONG_EDGE_TOUCHED = 0.05, 0.35, 0.7
_LONG_EDGE_UPRIGHT = 1.5  # more than any outline can lead by
_LEAST_FRAME_ASPECT, _LEAST_DETECTOR_ASPECT = 1.1, 1.18
_SPANNED, _LEAST_CONTACT = 0.8, 0.27  # shares of a side of the frame
# Leads beyond which the pixels overrule the header.
_CLEAR_SIDE = 0.3
_CLEAR_TOP = 0.3
_OPPOSITE = {"A": "P", "P": "A", "H": "F", "F": "H", "L": "R", "R": "L"}
CONFLICT = "PatientOrientation disagrees with the pixels, which were followed."


def find_pose(frame: Frame) -> tuple[Pose, tuple[str, ...]]:
    """The pose, and a warning if the header says otherwise."""
    outlines = _outlines(frame.pixels)
    sides = [
        Pose(*frame.stored_shape, transposed=transposed, flipped_x=flipped)
        for transposed in (False, True)
        for flipped in (False, True)
    ]
    rows, columns = frame.pixels.shape
    long_edge = _long_edge_weight(frame.pixels, outlines)
    wall = {
        side: _score(_chest_wall_on_left, outlines, side)
        + long_edge * (columns > rows if side.transposed else rows > columns)
        for side in sides
    }
    pose = max(sides, key=wall.__getitem__)
    stated = next((side for side in sides if _heading(frame, side)[0].startswith("A")), None)
    if stated and wall[pose] - wall[stated] < _CLEAR_SIDE:
        pose = stated
    conflict = stated not in (None, pose)

    upright = _score(_axilla_on_top, outlines, pose)
    upright -= _score(_axilla_on_top, outlines, replace(pose, flipped_y=True))
    flipped = upright < 0
    # A header that is wrong about the chest wall is not asked about the rest.
    if not conflict and (below := {"F", "H"} & set(_heading(frame, pose)[1])):
        if abs(upright) < _CLEAR_TOP:
            flipped = "H" in below
        conflict = flipped != ("H" in below)
    return replace(pose, flipped_y=flipped), (CONFLICT,) if conflict else ()


def _long_edge_weight(pixels: Gray, outlines: list[Gray]) -> float:
    """How much it counts that a detector's long edge lies at the chest.

    The edge that cuts a misplaced breast can look more like a chest wall than the true one does.
    """
    shape = np.array(pixels.shape)
    if not outlines or shape.max() < _LEAST_FRAME_ASPECT * shape.min():
        return _LONG_EDGE_OF_CROP
    spanned = np.array(outlines[0].shape) + 4 >= _SPANNED * shape / _SHRINK
    if spanned.all():
        return _LONG_EDGE_OF_CROP
    if shape[0] >= _LEAST_DETECTOR_ASPECT * shape[1]:
        return _LONG_EDGE_UPRIGHT  # a wide picture may be a screen, but a tall one is a detector
    across = int(shape.argmin())
    lit = np.take(pixels, [_SHRINK, -1 - _SHRINK], across) > outlines[0].max() * _LEVELS[-1]
    touched = lit.mean(1 - across).max() > _LEAST_CONTACT
    return _LONG_EDGE_TOUCHED if touched and not spanned[across] else _LONG_EDGE_OF_FRAME


def _heading(frame: Frame, pose: Pose) -> tuple[str, str]:
    """Where in the patient the right and the bottom of the posed image point, by the header."""
    if len(frame.directions) != 2 or not set("".join(frame.directions)) <= set(_OPPOSITE):
        return "", ""
    right, bottom = frame.directions[::-1] if pose.transposed else frame.directions
    return "".join(_OPPOSITE[letter] for letter in right) if pose.flipped_x else right, bottom


def _outlines(pixels: Gray) -> list[Gray]:
    """Thumbnails of the largest object at each of `_LEVELS`, cropped to it and zero around it."""
    rows, columns = pixels.shape
    small = resample(pixels, (max(rows // _SHRINK, 12), max(columns // _SHRINK, 12)))
    small = small[2:-2, 2:-2]  # film has bright borders
    dark, bright = np.quantile(small, [0.02, 0.97])
    found = []
    for level in _LEVELS:
        mask = (small > dark + level * (bright - dark)).astype(np.uint8)
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8), borderValue=0)
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
        if count > 1:
            largest = 1 + int(boxes[1:, cv2.CC_STAT_AREA].argmax())
            x, y, width, height = boxes[largest, :4]
            breast = np.where(labels == largest, np.maximum(small, 1), 0)
            found.append(breast[y : y + height, x : x + width])
    return found


def _score(rule: Callable[[Gray], float], outlines: list[Gray], pose: Pose) -> float:
    return sum(rule(pose.apply(breast)) for breast in outlines) / len(_LEVELS)


def _chest_wall_on_left(breast: Gray) -> float:
    """A breast is long and straight at the chest wall, and narrows towards the nipple."""
    height = (breast > 0).sum(axis=0) / max(breast.shape)
    band = max(1, len(height) // 6)
    return float(height[:band].mean() - 0.5 * height[-band:].mean())


def _axilla_on_top(breast: Gray) -> float:
    """Four signs of an upright oblique view. For a CC view they are just a repeatable choice."""
    rows, columns = breast.shape
    width = (breast > 0).sum(axis=1) / columns
    cut_by_the_frame = width[:3].mean()
    bulge_hangs_low = 2 * np.average(np.linspace(-0.5, 0.5, rows), weights=width**4)
    corner = breast[: rows // 5 + 1, : columns // 5 + 1]
    muscle = np.minimum(corner / np.quantile(breast[breast > 0], 0.9), 1).mean()
    fold_below = (np.maximum(width[:-4] - width[4:], 0) ** 2).sum()  # the outline turns in sharply
    return float(cut_by_the_frame + bulge_hangs_low + muscle + fold_below)
