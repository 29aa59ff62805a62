"""A large part of the picture that is blank, in the working image or in what was cut off it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mammoqc.arrays import Mask
from mammoqc.imaging.blank_parts import SHORTEST_EDGE, BlankPart, blank_below
from mammoqc.imaging.preprocessing import Case, bounds_or_all
from mammoqc.mammogram import WORKING_SIZE, Box

# Each side of a frame, by the number of quarter turns that bring it to the bottom.
_BOTTOM, _LEFT, _TOP, _RIGHT = _SIDES = range(4)
_LEAST_AT_CHEST_WALL = 0.4  # of the frame; a narrower gap there is a fault of positioning
_STRAIGHT_AT_FRONT = 0.92  # the skin there can be nearly flat
_MOST_PADDING = 0.4  # of the frame
_LEAST_MARGIN = 0.3  # of the stored image
_WIDE = 0.7  # of the breast's greatest width


@dataclass(frozen=True)
class MissingPart:
    cut_ratio: float  # the length of its edge in the breast, over the frame's longer side
    box: Box  # in the stored image's pixels
    may_be_misplaced: bool = False  # the frame cuts off more of the breast at the other end


def find_missing_part(case: Case) -> MissingPart | None:
    """The one with the longest edge."""
    parts = [] if case.blank else [*_in_the_frame(case), *_taken_for_a_margin(case)]
    return max(parts, key=lambda part: part.cut_ratio, default=None)


def _in_the_frame(case: Case) -> Iterator[MissingPart]:
    pixels, pose = case.mammogram.pixels, case.mammogram.pose
    found = {side: blank for side in _SIDES if (blank := _blank_at(side, case))}
    if all(side in found and found[side].rows.stop == len(pixels) for side in (_BOTTOM, _TOP)):
        return  # a field that is closed at both ends was collimated
    for side, blank in found.items():
        if side in (_BOTTOM, _TOP) and _is_padding(blank, case):
            continue
        place = np.zeros(pixels.shape, bool)
        np.rot90(place, side)[blank.rows, blank.columns] = True
        box = pose.stored_box(bounds_or_all(place), pixels.shape)
        other_end = _contact(case.solid, side - 2) if side in (_BOTTOM, _TOP) else 0
        yield MissingPart(blank.edge / WORKING_SIZE, box, other_end > 1.5 * blank.edge)


def _is_padding(blank: BlankPart, case: Case) -> bool:
    """Padding at one end meets only what a whole frame cuts: the abdomen, or the armpit."""
    rows, depth = len(case.breast), bounds_or_all(case.breast)[2]
    at_the_end = blank.rows.stop == rows and blank.rows.start > (1 - _MOST_PADDING) * rows
    return at_the_end and blank.edge < _WIDE * depth


def _blank_at(side: int, case: Case) -> BlankPart | None:
    image, body = np.rot90(case.mammogram.pixels, side), np.rot90(case.solid, side)
    if side == _LEFT:
        return blank_below(image, body, least_depth=_LEAST_AT_CHEST_WALL)
    if side == _RIGHT:
        return blank_below(image, body, straightness=_STRAIGHT_AT_FRONT)
    near_chest = image.shape[1] // 4
    span = slice(near_chest) if side == _BOTTOM else slice(-near_chest, None)
    return blank_below(image, body, span=span)


def _taken_for_a_margin(case: Case) -> Iterator[MissingPart]:
    """The reader cuts a blank side off an export, as it does padding."""
    pose = case.mammogram.pose
    if pose.content is None:
        return
    x, y, width, height = pose.content
    margins = {
        _BOTTOM: (0, y + height, pose.columns, pose.rows - y - height),
        _LEFT: (0, 0, x, pose.rows),
        _TOP: (0, 0, pose.columns, y),
        _RIGHT: (x + width, 0, pose.columns - x - width, pose.rows),
    }
    shares = [box[2] * box[3] / (pose.rows * pose.columns) for box in margins.values()]
    breast = pose.turn_back(case.breast)
    for side, box in margins.items():
        one_sided = shares[side] >= max(_LEAST_MARGIN, 2 * shares[side - 2])
        cut = _contact(breast, side)
        if one_sided and cut >= SHORTEST_EDGE and _is_cut_at(side, breast):
            yield MissingPart(cut / WORKING_SIZE, box)


def _is_cut_at(side: int, breast: Mask) -> bool:
    """Whether a side of the stored image ends the breast where a whole frame would not."""
    _, _, width, height = bounds_or_all(breast)
    cut, rows, columns = _contact(breast, side), *breast.shape
    if side in (_LEFT, _RIGHT):  # the front is cut off if the chest wall is at the other side
        return _contact(breast, side - 2) > cut >= _WIDE / 2 * height
    # Half a breast is widest at two sides that meet. A whole one is so at the chest wall alone,
    # or else it is an oblique view that fills the top of an upright frame.
    wall = max(_contact(breast, _LEFT), _contact(breast, _RIGHT))
    oblique = side == _TOP and rows > 1.15 * columns
    return cut >= _WIDE * width and wall >= _WIDE * height and not oblique


def _contact(body: Mask, side: int) -> int:
    """The length over which a body touches a side, past the rim that some detectors blank."""
    return int(np.rot90(body, side)[-3].sum())
