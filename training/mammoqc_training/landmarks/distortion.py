"""Changing an example's shape, and cutting parts of it off as poor positioning would."""

from dataclasses import replace

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.preprocessing import bounds_or_all
from mammoqc_training.landmarks.examples import Example

# Shares of the breast's depth. A cut between the two says nothing of `back_lost`.
BACK_KEPT = {True: 0.08, False: 0.2}  # by whether the view is oblique
BACK_LOST = {True: 0.36, False: 0.55}
FIELDS = {"whole": 0.55, "tight": 0.08, "low": 0.09, "back": 0.2, "side": 0.05, "front": 0.03}
PADDING = 40  # pixels round the frame, so that turning cuts nothing off


def distorted(example: Example, random: np.random.Generator) -> Example:
    signs = dict(example.signs)
    left, top, width, height = bounds_or_all(example.case.breast)
    angle = np.radians(np.clip(random.normal(0, 3.5), -8, 8)) * (random.random() < 0.6)
    shear = random.normal(0, 0.1)  # lifts or lowers the nipple
    if abs(shear) > 0.1:
        signs.pop("sagging", None)
    flip = random.random() < (0.05 if example.oblique else 0.5)
    if example.oblique:
        signs["upside_down"] = flip
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn @ [[random.uniform(0.75, 1.25), 0], [shear, 1]] @ np.diag([1, -1 if flip else 1])
    corners = np.array([[left, top], [left, top + height], [left + width, top + height / 2]])
    reach = np.array([[0, 0], [width, 0], [0, height], [width, height]]) + corners[0]
    low, high = (edge(reach @ linear.T, axis=0) for edge in (np.min, np.max))
    matrix = np.column_stack([linear, PADDING - low])
    size = np.round(high - low + 2 * PADDING).astype(int).tolist()
    pixels = cv2.warpAffine(example.case.mammogram.pixels, matrix, size)
    mask = example.case.breast.astype(np.uint8)
    breast = cv2.warpAffine(mask, matrix, size, flags=cv2.INTER_NEAREST) > 0

    ends = _moved(corners[:2], matrix)  # of the chest wall
    wall = ends[:, 0].max() if random.random() < 0.8 else ends[:, 0].min()
    x0, y0, x1, y1 = _field(example, bounds_or_all(breast), wall, signs, random)
    points = {name: _moved(p, matrix) - (x0, y0) for name, p in example.points.items()}
    pixels, breast = pixels[y0:y1, x0:x1], breast[y0:y1, x0:x1]
    for name in points.keys() & {"nipple", "inframammary_fold"}:
        inside = (points[name] > 1) & (points[name] < np.subtract(pixels.shape[::-1], 1))
        points[name] = points[name][inside.all(1)]
    if flip and example.oblique:  # it is turned over and looked at again
        points, signs = {}, {"oblique": True, "upside_down": True}
    mammogram = replace(example.case.mammogram, pixels=pixels)
    case = replace(example.case, mammogram=mammogram, breast=breast)
    return replace(example, case=case, points=points, signs=signs)


def _moved(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def _field(
    example: Example,
    box: tuple[int, int, int, int],
    wall: float,
    signs: dict[str, bool],
    random: np.random.Generator,
) -> list[int]:
    """The left, top, right and bottom of what stays in the image. Updates `signs` to match."""
    left, top, width, height = box
    x0, y0, x1, y1 = wall, 0.0, left + width + PADDING * 1.0, top + height + PADDING * 1.0
    oblique = example.oblique
    kind = random.choice(list(FIELDS), p=list(FIELDS.values()))
    if kind == "back":
        usual = random.uniform(0.03, 0.3 if oblique else 0.5)
        gross = BACK_LOST[oblique] + random.uniform(0, 0.22)
        x0 = max(x0, left + width * (gross if random.random() < 0.6 else usual))
        signs.pop("fat_behind_gland", None)
    elif kind == "tight":
        y0, y1 = top + height * random.uniform(0, 0.08 if oblique else 0.03), top + height
        x1 = left + width + random.uniform(0, 8)
    elif kind == "low" and oblique:  # centred on the lower breast, with little or no muscle
        y0 = top + height * random.uniform(0.1, 0.38)
        signs.pop("side_lost", None)
    elif kind == "side":
        lost = random.uniform(0.3, 0.55) * height
        if random.random() < 0.5:
            y1 = top + height - lost
        else:  # an oblique view meets the top edge anyway, so it must lose more there
            y0 = top + lost + 0.12 * height * oblique
        signs["side_lost"] = True
    elif kind == "front":
        x1 = left + width * random.uniform(0.5, 0.85)
        signs["front_lost"] = True

    cut = (x0 - left) / width if kind == "back" else 0
    has_muscle = not oblique or len(example.points.get("muscle_edge", ())) > 0
    if cut >= BACK_LOST[oblique] or (cut <= BACK_KEPT[oblique] and has_muscle):
        signs["back_lost"] = cut >= BACK_LOST[oblique]
    if kind in ("low", "side", "front") or cut > 0.1:
        for sign in ("sagging", "skin_fold", "fold_open"):
            signs.pop(sign, None)
    return [max(round(edge), 0) for edge in (x0, y0, x1, y1)]
