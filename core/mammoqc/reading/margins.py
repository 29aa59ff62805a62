"""Finding an image inside its margins: padding, frames, a plot's paper, a film's unexposed border.

A margin is an even band along one side that ends in a straight edge. The rules are the same for
each side and for a negative, so they come before polarity and orientation.
"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mammoqc.arrays import Floats, Gray
from mammoqc.mammogram import WORKING_SIZE, Box
from mammoqc.reading import limits
from mammoqc.reading.several_views import shows_several_views

_SAMPLES = 192  # pixels of each line
_LAYERS = 6  # such as a plot's paper, its frame, and the padding of the image in it
_MOST_NOISE = 14  # grey levels, in a margin
_CLEAR_CONTRAST = 16
_DETECTOR_RIM = 4  # working pixels; some detectors blank their outermost lines
_EMPTY = 0.004  # a line with less than this share of anything
_LEAST_KEPT = 1 / 6  # of each side
_PROPORTIONS = (1.18, 1.34)  # of detectors: the length of the chest wall over the depth


@dataclass(frozen=True)
class _Side:
    """The lines of a picture, from one side inwards."""

    level: float  # of the outermost line
    distance: Floats  # of each line from that level, in grey levels
    filled: Floats  # the share of each line that is clearly of another level

    @classmethod
    def of(cls, lines: Gray) -> "_Side | None":
        """None if the outermost line is not even."""
        outermost = np.sort(lines[0])
        level = (int(outermost[len(outermost) // 2]) + int(outermost[~(len(outermost) // 2)])) / 2
        noise = float(np.sort(np.abs(outermost - level))[int(0.8 * len(outermost))])
        if noise > _MOST_NOISE:
            return None
        distance = np.abs(lines - np.float32(level))
        clear = np.clip(distance - 2 * noise, 0, _CLEAR_CONTRAST)
        return cls(level, distance.mean(1, float), clear.mean(1, float) / _CLEAR_CONTRAST)

    @property
    def empty_lines(self) -> int:
        return int(np.argmax(self.filled > _EMPTY))

    def margin(self, pixel: float) -> int:
        """The number of lines before a straight edge, or 0. `pixel` is a working pixel in lines."""
        return self._sharp_edge(pixel) or self._film_edge(pixel) or self._frame_line()

    def _sharp_edge(self, pixel: float) -> int:
        reach = max(round(2 * pixel), 2)
        for line in self._jumps(reach, least=0.15):
            near = self.distance[max(line - 2 * reach, 0) : line + 2 * reach]
            # Skin that runs straight for a while still takes several lines to brighten.
            if (near[reach:] - near[:-reach]).max(initial=0) >= 0.6 * np.ptp(near):
                return self._steepest(line, reach)
        return 0

    def _film_edge(self, pixel: float) -> int:
        """The edge of a film's border is blurred, and a little slanted."""
        reach = max(round(6 * pixel), 2)
        lines = [line for line in self._jumps(reach, least=0.6) if line < len(self.filled) / 3]
        return self._steepest(lines[0], reach) if lines else 0

    def _frame_line(self) -> int:
        """A thin line across the whole picture, with air on both sides of it."""
        return self.empty_lines if self.filled[self.empty_lines :][:3].max() > 0.95 else 0

    def _jumps(self, reach: int, least: float) -> list[int]:
        """The lines within `reach` of which the `least` share of the line fills, to stay filled."""
        filled, total = self.filled, self.filled.cumsum()
        lines = np.arange(np.searchsorted(total, total[-1] / 2) + 1)
        outside, inside, deeper = (
            filled.take(lines + times * reach, mode="clip") for times in (-1, 1, 5)
        )
        before = (total / np.arange(1, len(total) + 1)).take(lines - reach, mode="clip")
        fullest = np.maximum.accumulate(filled).take(lines - reach, mode="clip")
        behind = np.minimum.accumulate(filled[lines[::-1]])[::-1].take(lines + reach, mode="clip")
        found = (
            (inside - outside >= least)
            & (outside <= 0.3 * inside)
            & (before <= 0.5 * inside**2)  # a plot may have text in its margins
            & (fullest < 0.93)  # but no strip of the image, as between dead bands of a detector
            & (inside >= 0.85 * deeper)  # the round front of a breast goes on widening
            & (behind >= 0.2 * inside)  # a label or a colour bar has a gap behind it
        )
        return list(map(int, lines[found]))

    def _steepest(self, line: int, reach: int) -> int:
        start = max(line - reach, 0)
        return start + 1 + int(np.diff(self.distance[start : line + 2 * reach]).argmax())


def find_content(grey: Gray) -> Box:
    """The part of a picture that is inside all its margins."""
    box = (0, 0, grey.shape[1], grey.shape[0])
    for _ in range(_LAYERS):
        if not (inner := _inside_a_layer(grey, box)):
            break
        if inner[2] < 0.75 * box[2] and shows_several_views(_thinned(cut(grey, box))):
            return box  # the gap between two views looks like the edge of a margin
        box = inner
    if _is_a_small_field(grey, box):
        return 0, 0, grey.shape[1], grey.shape[0]
    padded = box[2:] != grey.shape[::-1]
    if not padded and len(grey) == grey.shape[1]:
        inner = _without(box, _equal_bars(grey))
    elif not padded and _PROPORTIONS[0] <= len(grey) / grey.shape[1] <= _PROPORTIONS[1]:
        return box  # an upright detector has no surplus, wherever a misplaced breast lies in it
    else:
        inner = _without(box, _surplus_air(cut(grey, box), padded=padded))
    return inner if _holds_an_image(grey, inner) else box


def cut(image: Gray, box: Box) -> Gray:
    x, y, width, height = box
    return image[y : y + height, x : x + width]


def _inside_a_layer(grey: Gray, box: Box) -> Box | None:
    widths = _margins(cut(grey, box))
    choices = [widths] if any(widths) else []
    # Seen from the opposite side, the air round a small breast ends in the edge of a margin too.
    for i in range(4):
        length = box[2 + i // 2]
        if widths[i] > widths[i ^ 1] > 0 and widths[i] + widths[i ^ 1] >= length - 2:
            choices += [[0 if side == j else widths[side] for side in range(4)] for j in (i, i ^ 1)]
    inners = (_without(box, choice) for choice in choices)
    return next((inner for inner in inners if _holds_an_image(grey, inner)), None)


def _equal_bars(grey: Gray) -> list[int]:
    """A crop in the middle of a square. Dark fat at the chest wall can leave its bars no edge."""
    left, right, *ends = map(_Side.of, _lines_from_each_side(grey))
    tall = sum(end.empty_lines for end in ends if end) < len(grey) / 2
    if not (tall and left and right) or left.level != right.level:
        return [0, 0, 0, 0]
    narrower, wider = sorted((left.empty_lines, right.empty_lines))
    width = narrower if narrower >= max(0.9 * wider, 0.05 * len(grey)) else 0
    return [width, width, 0, 0]


def _thinned(grey: Gray) -> Gray:
    step = max(round(max(grey.shape) / WORKING_SIZE), 1)
    return grey[::step, ::step]


def _margins(grey: Gray) -> list[int]:
    """The outermost layer: left, right, top and bottom."""
    samples = _lines_from_each_side(grey)
    sides = [_Side.of(lines) for lines in samples]
    pixel = max(grey.shape) / WORKING_SIZE
    widths = [side.margin(pixel) if side else 0 for side in sides]
    for i, side in enumerate(sides):
        if side and widths[i] and side.filled[widths[i] :].mean() < 0.9:  # of the air's grey
            # With the chest wall at another side, this may be the flat underside of the breast.
            edge = side.filled[widths[i] :][: round(4 * pixel) + 2].max()
            end_of_breast = max(_contacts(samples, side.level)) > edge
            kept = (len(samples[i]) - widths[i]) / len(samples[i ^ 2])
            if widths[i] <= _DETECTOR_RIM * pixel or (end_of_breast and kept < _PROPORTIONS[0]):
                widths[i] = 0
    # A bar of the air's grey shows only where it meets tissue. Its twin is taken to be as wide.
    for i, side in enumerate(sides):
        opposite, width = sides[i ^ 1], widths[i ^ 1]
        alike = side and opposite and abs(side.level - opposite.level) <= 2
        if side and alike and not widths[i] and side.empty_lines >= width - 1:
            widths[i] = width
    return widths


def _surplus_air(grey: Gray, *, padded: bool) -> list[int]:
    """Empty bands that would make the breast smaller in the working image than a detector does."""
    samples = _lines_from_each_side(grey)
    longer, shorter = max(grey.shape), min(grey.shape)
    ends = (0, 1) if grey.shape[1] > grey.shape[0] else (2, 3)
    sides = {i: _Side.of(samples[i]) for i in ends}
    empty = {i: side.empty_lines if side else 0 for i, side in sides.items()}
    near, far = sorted(ends, key=empty.__getitem__)
    widths = [0, 0, 0, 0]
    if (air := sides[far]) and longer > 1.05 * shorter:
        contacts = _contacts(samples, air.level)
        if contacts[near] > 2 * max(contacts[near ^ 2], contacts[far ^ 2]):  # the chest wall
            widths[far] = min(longer - shorter, empty[far] * 3 // 4)
        elif padded and longer > _PROPORTIONS[1] * shorter:
            surplus = longer - round(fmean(_PROPORTIONS) * shorter)
            widths[near] = widths[far] = min(surplus // 2, empty[near])
    return widths


def _is_a_small_field(grey: Gray, box: Box) -> bool:
    """A patch of tissue at one side of an empty frame is collimated, which is a fault to see."""
    (x, y, width, height), (rows, columns) = box, grey.shape
    if [x, y, columns - x - width, rows - y - height].count(0) != 1:
        return False
    return not _holds_air(cut(grey, box))


def _holds_air(grey: Gray) -> bool:
    """Whether a tenth of the picture is about as dark, or as bright, as any of it."""
    sample = grey[np.ix_(_sample(grey.shape[0]), _sample(grey.shape[1]))]
    darkest, dark, bright, brightest = np.quantile(sample, [0.01, 0.1, 0.9, 0.99])
    return bool(min(dark - darkest, brightest - bright) < 0.03 * (brightest - darkest))


def _contacts(samples: list[Gray], air: float) -> list[float]:
    """The share of each side's outermost line that is not air."""
    return [float(np.mean(np.abs(lines[0] - air) > _CLEAR_CONTRAST)) for lines in samples]


def _lines_from_each_side(grey: Gray) -> list[Gray]:
    """Left, right, top and bottom. Every line is there, but only a sample of its pixels."""
    columns, rows = grey[_sample(grey.shape[0])].T, grey[:, _sample(grey.shape[1])]
    return [columns, columns[::-1], rows, rows[::-1]]


def _sample(length: int) -> Floats:
    """Evenly spread positions, which are the same when counted from the other end."""
    half = ((np.arange(_SAMPLES // 2) + 0.5) * length / _SAMPLES).astype(int)
    return np.concatenate([half, length - 1 - half[::-1]])


def _without(box: Box, margins: list[int]) -> Box:
    (x, y, width, height), (left, right, top, bottom) = box, margins
    return x + left, y + top, width - left - right, height - top - bottom


def _holds_an_image(grey: Gray, box: Box) -> bool:
    width, height = box[2:]
    large = min(width / grey.shape[1], height / grey.shape[0]) >= _LEAST_KEPT
    if not large or limits.is_too_small(height, width):
        return False
    return bool(cut(grey, box)[np.ix_(_sample(height), _sample(width))].std() > 2)
