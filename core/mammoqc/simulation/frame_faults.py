"""Faults of the whole frame: where the breast lies, and how it is exposed."""

import cv2
import numpy as np

from mammoqc.simulation.canvas import Canvas, soften


def cut_off(c: Canvas) -> None:
    """The detector was set too high or too low, so a third or more of the breast is lost."""
    _, top, _, height = c.box
    lost = c.vary(0.3, 0.6) * height
    if c.chance(0.5):
        _shift(c, 0, c.image.shape[0] - top - height + lost)
    else:  # an oblique view meets the top edge anyway, so it must lose more there
        _shift(c, 0, -top - lost - c.oblique * 0.2 * height)


def off_centre(c: Canvas) -> None:
    """The breast is squeezed against the top of the field, and the abdomen fills the rest."""
    left, top, _, height = c.box
    foot = min(c.vary(0.35, 0.6) * len(c.image), 0.85 * height)
    _shift(c, 0, foot - top - height)
    if c.chance(0.6):
        abdomen = c.oval(
            (left, len(c.image)), (c.size(10, 45), len(c.image) - foot + 8 * c.mm), 0, 2.5
        )
        c.cover(abdomen, c.tissue_level + c.uniform(0, 0.2))


def front_cut_off(c: Canvas) -> None:
    """The nipple and the tissue behind it lie beyond the far edge."""
    left, _, width, _ = c.box
    keep = left + max(round(c.vary(0.5, 0.8) * width), 8)
    rows, columns = c.image.shape
    down = min(columns / keep, 1.3)
    c.move(np.array([[columns / keep, 0, 0], [0, down, rows / 2 - down * c.nipple_row]]))


def barely_in_field(c: Canvas) -> None:
    """Only the tip of the breast was pulled onto the detector."""
    _shift(c, -max(c.box[2] - c.size(8, 24), 0.5 * c.box[2]), 0)


def off_chest_wall(c: Canvas) -> None:
    """The breast lies askew, and away from the edge where the chest wall belongs."""
    centre = float(c.box[0]), c.nipple_row
    matrix = cv2.getRotationMatrix2D(centre, c.pick(-1, 1) * c.vary(0, 30), 1)
    matrix[0, 2] += c.size(25, 80)
    c.move(matrix)


def too_dark(c: Canvas) -> None:
    level = max(c.tissue_level, 0.02)
    if c.chance(0.5):
        c.image = c.image * min(c.vary(0.03, 0.11) / level, 0.4)
    else:  # burnt out: only the densest tissue is left
        floor = float(np.quantile(c.image[c.breast], c.vary(0.6, 0.9)))
        c.image = np.maximum(c.image - floor, 0) * c.uniform(0.8, 2) + 0.03 * c.breast


def too_bright(c: Canvas) -> None:
    ceiling = float(np.quantile(c.image[c.breast], c.vary(0.1, 0.6)))
    c.image = np.minimum(c.image / max(ceiling, 0.02), 1) * min(c.white, 1)
    c.cover(np.full_like(c.image, c.pick(0, c.uniform(0, 0.5))))


def washed_out(c: Canvas) -> None:
    """Almost no contrast is left, and the air is as grey as the tissue."""
    c.image = c.vary(0.25, 0.8) + (c.image - c.tissue_level) * c.vary(0.08, 0.3)


def starved(c: Canvas) -> None:
    """So few photons that noise drowns the tissue."""
    noise = soften(c.random.standard_normal(c.image.shape, np.float32), c.uniform(0.3, 0.8))
    c.image = c.image + noise / noise.std() * c.vary(0.08, 0.22) * c.breast


def _shift(c: Canvas, across: float, down: float) -> None:
    c.move(np.array([[1, 0, across], [0, 1, down]], np.float64))
