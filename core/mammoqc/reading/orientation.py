"""Turning an image upright, with the chest wall on the left.

Each rule scores one pose, and is applied to every pose in turn. So a mirrored or rotated copy
gets the same scores in another order, and ends as the same pixels.
"""

from dataclasses import replace

import cv2
import numpy as np

from mammoqc.arrays import Gray
from mammoqc.mammogram import Pose
from mammoqc.reading.frame import Frame
from mammoqc.reading.resample import resample

_SHRINK = 5
_CLEAR_SIDE = 0.1
_CLEAR_TOP = 0.1
_OPPOSITE = {"A": "P", "P": "A", "H": "F", "F": "H", "L": "R", "R": "L"}
CONFLICT = "PatientOrientation disagrees with the pixels, which were followed."


def find_pose(frame: Frame) -> tuple[Pose, tuple[str, ...]]:
    """The pose, and a warning if the header says otherwise."""
    breast = _breast(frame.pixels)
    sides = [
        Pose(*frame.stored_shape, transposed=transposed, flipped_x=flipped)
        for transposed in (False, True)
        for flipped in (False, True)
    ]
    wall = {side: _chest_wall_on_left(side.apply(breast)) for side in sides}
    pose = max(sides, key=wall.__getitem__)
    stated = next((side for side in sides if _heading(frame, side)[0].startswith("A")), None)
    if stated and wall[pose] - wall[stated] < _CLEAR_SIDE:
        pose = stated
    conflict = stated not in (None, pose)

    turned = pose.apply(breast)
    upright = _axilla_on_top(turned) - _axilla_on_top(turned[::-1])
    flipped = upright < 0
    # A header that is wrong about the chest wall is not asked about the rest.
    if not conflict and (below := {"F", "H"} & set(_heading(frame, pose)[1])):
        if abs(upright) < _CLEAR_TOP:
            flipped = "H" in below
        conflict = flipped != ("H" in below)
    return replace(pose, flipped_y=flipped), (CONFLICT,) if conflict else ()


def _heading(frame: Frame, pose: Pose) -> tuple[str, str]:
    """Where in the patient the right and the bottom of the posed image point, by the header."""
    if len(frame.directions) != 2 or not set("".join(frame.directions)) <= set(_OPPOSITE):
        return "", ""
    right, bottom = frame.directions[::-1] if pose.transposed else frame.directions
    return "".join(_OPPOSITE[letter] for letter in right) if pose.flipped_x else right, bottom


def _breast(pixels: Gray) -> Gray:
    """A thumbnail of the largest object, cropped to it, and zero around it."""
    rows, columns = pixels.shape
    small = resample(pixels, (max(rows // _SHRINK, 8), max(columns // _SHRINK, 8)))
    small = small[3:-3, 3:-3]  # film has bright borders
    dark, bright = np.quantile(small, [0.05, 0.97])
    mask = (small > dark + 0.12 * (bright - dark)).astype(np.uint8)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8), borderValue=0)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    if count < 2:
        return small
    largest = 1 + int(boxes[1:, cv2.CC_STAT_AREA].argmax())
    x, y, width, height = boxes[largest, :4]
    return np.where(labels == largest, small, 0)[y : y + height, x : x + width]


def _chest_wall_on_left(breast: Gray) -> float:
    height = (breast > 0).sum(axis=0) / max(breast.shape)
    band = max(1, len(height) // 6)
    return float(height[:band].mean() - 0.5 * height[-band:].mean())


def _axilla_on_top(breast: Gray) -> float:
    rows, columns = breast.shape
    return float(breast[: rows // 3 + 1, : columns // 5 + 1].mean() / max(breast.max(), 1))
