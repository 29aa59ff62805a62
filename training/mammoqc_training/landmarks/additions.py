"""Drawing on an example what the open collections seldom show, and changing its marks to match."""

from dataclasses import replace

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.simulation import devices, ordinary, radiography
from mammoqc.simulation.canvas import Canvas, soften
from mammoqc_training.landmarks.examples import Example

IMPLANTS = (devices.silicone_implant, devices.saline_implant, devices.implant_sliver)
OBJECTS = (devices.pacemaker, ordinary.skin_markers, ordinary.lettering)


def with_additions(example: Example, random: np.random.Generator) -> Example:
    c = Canvas(example.case, random, "training")
    points, signs = dict(example.points), dict(example.signs)
    if len(points.get("nipple", ())) and "nipple_in_profile" not in signs and c.chance(0.5):
        signs["nipple_in_profile"] = in_profile = c.chance(0.72)
        points["nipple"] = _nipple(c, points["nipple"][0], in_profile=in_profile)[None]
    if len(points.get("nipple", ())) and c.chance(0.07):  # some sites stick a bead on it
        c.cover(c.oval(tuple(points["nipple"][0] + random.normal((5, 0), 4)), (3, 3)))
    if not example.oblique and not len(points.get("muscle_edge", [None])) and c.chance(0.2):
        points["muscle_edge"] = _muscle_from_above(c)
        signs.pop("fat_behind_gland", None)
    no_fold = example.oblique and not len(points.get("inframammary_fold", [None]))
    if no_fold and c.chance(0.4):
        is_open = c.chance(0.6)
        if (corner := _abdomen(c, is_open=is_open)) is not None:
            points["inframammary_fold"], signs["fold_open"] = corner[None], is_open
            if not is_open:
                signs.pop("skin_fold", None)
    if c.chance(0.06):
        radiography.folds(c)
        signs["skin_fold"] = True
    if c.chance(0.05):
        c.pick(*IMPLANTS)(c)
        signs.pop("fat_behind_gland", None)
        points.pop("muscle_edge", None)  # it may be hidden now
    elif c.chance(0.15):
        c.pick(*OBJECTS)(c)
    mammogram = replace(example.case.mammogram, pixels=c.pixels())
    case = replace(example.case, mammogram=mammogram, breast=c.breast)
    return replace(example, case=case, points=points, signs=signs)


def _nipple(c: Canvas, on_skin: Floats, *, in_profile: bool) -> Floats:
    """Where none can be seen: a bump beyond the skin line, or a round shadow inside it."""
    left, _, width, _ = c.box
    outward = on_skin - (left + 0.3 * width, c.nipple_row)
    outward /= np.hypot(*outward) + 1e-6
    radius = c.uniform(6, 14)
    shift = c.uniform(0.2, 0.8) * radius if in_profile else -radius - c.uniform(3, 22)
    centre = on_skin + shift * outward
    half = radius * c.uniform(0.7, 1.1), radius
    shape = c.oval(tuple(centre), half, np.arctan2(outward[1], outward[0]), c.uniform(2, 3))
    strength = c.uniform(0.04, 0.5) if in_profile else c.uniform(0.15, 0.45)
    c.cover(soften(shape, c.uniform(0.8, 2)) * strength)
    return np.asarray(centre)


def _muscle_from_above(c: Canvas) -> Floats:
    """The lens of muscle that a good CC view shows at the chest wall. Gives its edge."""
    left, top, width, height = c.box
    depth, half = c.uniform(0.03, 0.16) * width, c.uniform(0.14, 0.33) * height
    middle = top + c.uniform(0.38, 0.62) * height
    across, down = c.axes((left, middle), 0)
    lens = ((across >= 0) & (across < depth * (1 - (down / half) ** 2))).astype(np.float32)
    c.cover(soften(lens, c.uniform(1, 3)) * c.breast * c.uniform(0.2, 0.6))
    return np.array([(left, middle - half), (left + depth, middle), (left, middle + half)])


def _abdomen(c: Canvas, *, is_open: bool) -> Floats | None:
    """A strip of abdominal wall under the breast. Gives its corner with the breast's underside."""
    left, top, width, height = c.box
    rows = len(c.image)
    x = left + round(c.uniform(0.04, 0.2) * width)
    tissue = np.flatnonzero(c.breast[:, x] & (c.image[:, x] > 0.15 * c.tissue_level))
    if not tissue.size or not top + 0.7 * height < (y := int(tissue[-1])) < rows - 15:
        return None
    foot = left + (x - left) * c.uniform(0, 1.3), min(y + c.uniform(40, 200), rows + 10)
    outline = np.array([(left, y - 50), (x, y - 20), (x, y), foot, (left, foot[1])], np.int32)
    wall = soften(cv2.fillPoly(np.zeros_like(c.image), [outline], (1.0,)), 1)
    level = c.tissue_level * c.uniform(0.6, 1.3) * (1 + 0.08 * c.clouds(3))
    c.image = np.maximum(c.image, wall * level)
    c.breast = c.breast | (wall > 0.5)
    if not is_open:
        path = c.path((x, y), c.uniform(-2.1, -1.4), c.uniform(25, 90), c.uniform(-0.5, 0.5), 0.1)
        c.cover(soften(c.stroke(path, c.uniform(2, 9)), 1.5) * c.uniform(0.35, 0.9))
        c.cover(soften(c.stroke(path + np.array([4, 0]), 2), 0.8) * c.uniform(0, 0.8), 0)
    return np.array([x, y], float)
