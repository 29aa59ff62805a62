"""Telling from the pixels that a picture is no mammogram at all.

A faulty mammogram must stay a flag, so the test is lenient: it asks only for air round a body
that rests on a straight side. A blank picture passes, since it may be a failed exposure.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

import cv2
import numpy as np

from mammoqc.arrays import Gray, Mask
from mammoqc.imaging.blank_parts import blank_below
from mammoqc.imaging.segmentation import find_objects
from mammoqc.reading.refusal import Refusal
from mammoqc.reading.resample import resample
from mammoqc.reading.several_views import shows_several_views

_SHRINK = 4
# Shares of the grey range. The lowest finds faint skin, the highest gets above an uneven film.
_SKIN_LEVELS, _FILM_LEVEL = (0.02, 0.07), 0.2
# Shares of the frame.
_LEAST_BODY = 0.01
_LEAST_AIR = 0.1
_LEAST_EVEN_AIR = 0.015
_LEAST_LUNG = 0.05
_LEAST_DETAIL = 0.003
_LEAST_MARK, _WHITE = 16, 250  # grey levels
_MOST_LABEL_MARKS = 60  # letters and specks on a blank exposure
_UPRIGHT_DETECTOR = (1.18, 1.31)  # height over width
_LONGEST_FRAME = 2  # over its shorter side. A longer picture of a breast was cropped to it.
_END = 4  # thumbnail pixels at each end of a body


def check_subject(pixels: Gray) -> None:
    """Raise a Refusal unless the working pixels, bright on dark, could be of one mammogram."""
    if shows_several_views(pixels):
        advice = "Save each view as a file of its own."
        raise Refusal("several_views", f"The picture shows several views side by side. {advice}")
    if sign := _sign_of_another_subject(pixels):
        raise Refusal("not_a_mammogram", f"The picture is not a mammogram: {sign}.")


def _sign_of_another_subject(pixels: Gray) -> str | None:
    if _is_a_mask(pixels):
        return "it has only two grey levels, like a mask or a wholly overexposed image"
    picture = _Picture(pixels)
    if picture.has_lungs():
        return "it shows a chest"
    if picture.is_text() or picture.is_a_card():
        return "it shows text or a drawing"
    if any(map(picture.is_a_breast, picture.bodies())) or next(picture.bodies(), None) is None:
        return None
    if picture.is_blank() or picture.fills_a_detector() or picture.has_a_blank_part():
        return None
    return "no outline of a breast is seen"


class _Picture:
    def __init__(self, pixels: Gray) -> None:
        self._pixels = pixels
        rows, columns = (max(side // _SHRINK, 16) for side in pixels.shape)
        self._small = cv2.medianBlur(resample(pixels, (rows, columns)), 3)
        self._roughness = _gradient(self._small)
        self._darkest, brightest = np.quantile(self._small[2:-2, 2:-2], [0.01, 0.995])
        self._contrast = brightest - self._darkest
        self._square = max(rows, columns) < 1.17 * min(rows, columns)
        self._upright = rows > columns and not self._square
        self._even_air = np.mean((self._small <= self._darkest + 0.5) & (self._roughness == 0))

    def bodies(self) -> Iterator[Mask]:
        """The largest solid thing, at each skin level. Closing joins tissue across black fat."""
        levels = (*_SKIN_LEVELS, _FILM_LEVEL) if self._upright else _SKIN_LEVELS
        for gap, level in product((1, 7), levels):
            lit = (self._small > self._darkest + max(level * self._contrast, 0.5)).astype(np.uint8)
            lit = cv2.morphologyEx(lit, cv2.MORPH_CLOSE, _square(gap))
            solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, _square(5), borderValue=0)
            outline = _largest_outline(solid)
            if outline is not None and cv2.contourArea(outline) >= _LEAST_BODY * solid.size:
                yield cv2.drawContours(np.zeros_like(solid), [outline], 0, 1, cv2.FILLED) > 0

    def is_a_breast(self, body: Mask) -> bool:
        boxy = body.sum() > 0.97 * body.any(0).sum() * body.any(1).sum()
        flat = np.mean(self._roughness[body] <= 1) > 0.5
        # The last specks of tissue in an overexposed breast look like letters.
        overexposed = np.median(self._small[body]) >= _WHITE
        if flat and (boxy or (not overexposed and self._has_letters)):
            return False  # drawn
        sides = [np.rot90(body, turns) for turns in range(4)]
        air = ~body & (self._roughness <= max(0.02 * self._contrast, 1))
        if air.mean() >= max(_LEAST_AIR, 0.5 * np.mean(~body)) and self._stands_out(body, air):
            if any(map(_is_whole, sides)):
                contacts = sorted(side[:, _END // 2].mean() for side in sides)
                return not (self._square and contacts[-2] > 0.4 and not self._detailed)  # a crop
            if self._upright and self._detailed and any(map(_is_cut_off, sides[::2])):
                return True  # such as a film whose label touches the breast
        # The dark part of any picture looks like uneven air, so an odd shape needs better proof.
        even = self._even_air >= max(_LEAST_EVEN_AIR, 0.4 * np.mean(~body))
        if not even or not self._detailed:
            return False
        a_frame = max(body.shape) <= _LONGEST_FRAME * min(body.shape)
        return any(map(_is_cut_off, sides)) or (a_frame and _is_askew(body))

    def _stands_out(self, body: Mask, air: Mask) -> bool:
        dark, middle, bright = np.quantile(self._small[air], [0.15, 0.5, 0.85])
        return bool(bright - dark <= 0.6 * (np.median(self._small[body]) - middle))

    def has_lungs(self) -> bool:
        """Two fields side by side, each between the middle and a flank. It may be a negative."""
        blurred = cv2.GaussianBlur(self._small, (0, 0), 2)
        half = blurred.shape[1] // 2
        for image in (blurred, cv2.bitwise_not(blurred)):
            fields = (_hollows(image[:, :half]), _hollows(image[:, : -half - 1 : -1])[:, ::-1])
            textured = self._roughness[:, :half] > 1, self._roughness[:, -half:] > 1
            left, right = (
                (f > 0.15 * self._contrast) & t for f, t in zip(fields, textured, strict=True)
            )
            if np.sum(left & right[:, ::-1]) > _LEAST_LUNG * image.size:
                return True
        return False

    def is_text(self) -> bool:
        """Many letters, on a ground that has no tissue."""
        uneven = _gradient(cv2.medianBlur(self._ground[::_SHRINK, ::_SHRINK], 3)) > 2
        tissue = cv2.erode(uneven.astype(np.uint8), _square(4)).mean()
        return bool(tissue <= _LEAST_BODY and self._has_letters)

    def is_a_card(self) -> bool:
        """Marks of one grey in the middle of an even ground. A label lies near a side."""
        if self._even_air < 0.8 or self._contrast < 40:
            return False
        marks = self._pixels > self._darkest + self._contrast / 4
        middle = np.argwhere(marks).mean(0) / marks.shape
        one_grey = np.mean(self._pixels[marks] > self._darkest + 0.9 * self._contrast) > 0.7
        return bool(one_grey and np.abs(middle - 0.5).max() < 0.15)

    def is_blank(self) -> bool:
        """Whether there is only noise and a gentle slope, apart from a label near a side."""
        small = self._small.astype(np.float32)
        structure = cv2.GaussianBlur(small, (0, 0), 1.5) - cv2.GaussianBlur(small, (0, 0), 5)
        noise = np.median(cv2.absdiff(self._pixels[::4, 2:], self._pixels[::4, :-2]))
        slope = np.ptp(np.quantile(small, [0.25, 0.75]))
        rows, columns = (side // 3 for side in small.shape)
        marked = np.abs(structure[rows:-rows, columns:-columns]).max() > _LEAST_MARK + noise
        even = np.quantile(np.abs(structure), 0.75) < 0.15 + 0.1 * noise and slope < 32
        return bool(even and not marked)

    def fills_a_detector(self) -> bool:
        """A large breast can leave no air in the frame."""
        rows, columns = self._pixels.shape
        upright = _UPRIGHT_DETECTOR[0] <= rows / columns <= _UPRIGHT_DETECTOR[1]
        dark = np.mean(self._small <= self._darkest + 0.05 * self._contrast)
        return bool(upright and self._detailed and dark < _LEAST_AIR)

    def has_a_blank_part(self) -> bool:
        """What is left of a breast can have any outline, but it still lies at the left or right."""
        objects = find_objects(self._pixels)
        if not objects or self._has_letters or self._even_air < _LEAST_AIR:
            return False
        body = np.logical_or.reduce(objects)
        at_one_side = body[:, 2].any() != body[:, -3].any()
        turned = ((np.rot90(self._pixels, n), np.rot90(body, n)) for n in range(4))
        return bool(at_one_side and any(blank_below(*pair) for pair in turned))

    @cached_property
    def _ground(self) -> Gray:
        return cv2.morphologyEx(self._pixels, cv2.MORPH_OPEN, _square(9))

    @cached_property
    def _detailed(self) -> bool:
        """A crop is blurred at the working size, as it holds only a few centimetres."""
        return bool(np.mean(_gradient(self._pixels) > 0.12 * self._contrast) >= _LEAST_DETAIL)

    @cached_property
    def _has_letters(self) -> bool:
        """Many thin, strong marks. Among the strands of tissue, most are faint."""
        relief = self._pixels - self._ground
        noise = 3 * np.median(relief)
        strokes = (relief > 40 + noise).astype(np.uint8)
        _, _, boxes, _ = cv2.connectedComponentsWithStats(strokes)
        many = np.sum(boxes[1:, cv2.CC_STAT_AREA] >= 6) > _MOST_LABEL_MARKS
        return bool(many and strokes.sum() > 0.5 * np.sum(relief > 10 + noise))


def _is_whole(body: Mask) -> bool:
    """Whether a body rests on its left side, and narrows so that the far corners are free."""
    wall, front = _ends(body)
    lengths = body.sum(0)[body.any(0)][_END - 1 :]
    has_a_neck = (lengths - np.minimum.accumulate(lengths)).max() > 0.3 * lengths.max()
    return wall > 0 and front <= 0.75 * wall and sum(_free_corners(body)) > 1.2 and not has_a_neck


def _is_cut_off(body: Mask) -> bool:
    """Whether a body rests on its left side, cut by the frame or by a small field."""
    wall, front = _ends(body)
    return wall > 0 and front <= 0.9 * len(body) and max(_free_corners(body)) > 0.2


def _ends(body: Mask) -> tuple[int, int]:
    """A body's length at its left and right ends, or zeros if the left is no chest wall."""
    x, _, depth, length = cv2.boundingRect(body.astype(np.uint8))
    lengths = body[:, x : x + depth].sum(0)
    wall, front = int(lengths[:_END].max()), int(lengths[-2:].max())
    at_the_side = x <= body.shape[1] // 10  # a film's border may leave a gap
    return (wall, front) if at_the_side and wall >= 0.6 * length >= 0.3 * depth else (0, 0)


def _free_corners(body: Mask) -> tuple[float, float]:
    rows, columns = (side // 5 for side in body.shape)
    return 1 - float(body[:rows, -columns:].mean()), 1 - float(body[-rows:, -columns:].mean())


def _is_askew(body: Mask) -> bool:
    """Whether a body has one long, straight side, as a breast away from the chest wall has."""
    outline = _largest_outline(body.astype(np.uint8))
    if outline is None or body.mean() > 0.65:
        return False
    corners = cv2.approxPolyDP(outline, 7, closed=True)[:, 0]  # the wall may be bowed
    *_, second, longest = sorted([0, *np.hypot(*(corners - np.roll(corners, 1, 0)).T)])
    return bool(longest >= 0.7 * max(cv2.boundingRect(outline)[2:]) and second < 0.85 * longest)


def _is_a_mask(pixels: Gray) -> bool:
    """Solid shapes of one level on black, with sharp outlines."""
    top = int(pixels.max())
    lit = (pixels > top / 2).astype(np.uint8)
    inside, outside = cv2.erode(lit, _square(3)) > 0, cv2.dilate(lit, _square(5)) == 0
    if not outside.any() or not _is_solid(lit) or np.quantile(pixels[inside], 0.01) < 0.85 * top:
        return False
    outline = pixels[~inside & ~outside]
    blurred = np.mean((outline > 0.15 * top) & (outline < 0.85 * top))
    return bool(np.mean(pixels[outside] > 0.06 * top) < 0.0005 and blurred < 0.25)


def _is_solid(lit: Gray) -> bool:
    """One shape, or several that are thicker than letters."""
    shapes = cv2.connectedComponents(lit)[0] - 1
    kept = cv2.countNonZero(cv2.erode(lit, _square(3 if shapes == 1 else 9)))
    return kept > 0.3 * cv2.countNonZero(lit)


def _hollows(image: Gray) -> Gray:
    """How far each pixel lies below the brightest ones to its left and to its right."""
    left, right = np.maximum.accumulate(image, 1), np.maximum.accumulate(image[:, ::-1], 1)
    return np.asarray(np.minimum(left, right[:, ::-1]) - image)


def _largest_outline(mask: Gray) -> Gray | None:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(outlines, key=cv2.contourArea, default=None)


def _gradient(image: Gray) -> Gray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _square(3))


def _square(side: int) -> Gray:
    return np.ones((side, side), np.uint8)
