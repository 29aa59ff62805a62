"""Views that do not belong in screening: spot compression, magnification and small fields."""

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.simulation.canvas import Canvas, Point, soften


def spot_paddle(c: Canvas) -> None:
    """A small round or square cup presses one part of the breast, held by a metal arm."""
    if c.chance(0.3):
        _magnify(c, c.vary(1.2, 1.8))
    size, power = c.size(35, 70), c.pick(2, 2, c.uniform(3, 10))
    centre = c.box[0] + size * c.uniform(0.5, 1.05), c.nipple_row + c.uniform(-25, 25) * c.mm
    radius = c.radius(centre, (size, size * c.uniform(0.9, 1.2)), 0, power)
    _press(c, radius, size)

    ahead, aside = c.axes(centre, 0)
    holder = (radius > 1.03) & (radius < 1.03 + c.size(4, 20) / size)
    holder &= ahead > c.uniform(-0.8, 0.6) * size
    neck = c.size(7, 30) + np.maximum(ahead - size, 0) * c.pick(0, c.uniform(0, 0.8))
    arm = (np.abs(aside) < neck) & (ahead > 0) & (radius > 1.03)
    if c.chance(0.25):  # a fork, open in the middle
        arm &= np.abs(aside) > neck - c.size(5, 12)
    elif c.chance(0.35):  # moulded plastic, of which only the ribs show
        pitch, rib = c.size(10, 22), c.size(2, 5)
        arm &= (np.abs(aside) % pitch < rib) | (radius * size % (1.5 * pitch) < rib)
    _fittings(c, c.pick(holder | arm, holder | arm, holder, arm).astype(np.float32))
    if c.chance(0.35):
        _collimate(c, centre, (size * c.uniform(1.2, 1.8), size * c.uniform(1.2, 1.6)))


def magnification_paddle(c: Canvas) -> None:
    """An enlarged part of the breast, between the rails of a rectangular paddle."""
    _magnify(c, c.vary(1.1, 2.0))
    rows = c.image.shape[0]
    half = c.size(80, 190), min(c.size(45, 115), 0.46 * rows)
    centre = c.box[0], float(np.clip(c.nipple_row, half[1] + 10, rows - half[1] - 10))
    _press(c, c.radius(centre, half, 0, c.uniform(5, 14)), half[1])

    ahead, aside = (np.abs(distance) for distance in c.axes(centre, 0))
    gap, width = c.size(0, 8), c.pick(c.size(4, 25), c.size(4, 25), rows)
    beyond = np.maximum(ahead - half[0], aside - half[1]) - gap
    frame = (beyond > 0) & (beyond < width) & (ahead > c.pick(0, c.uniform(0, 0.6) * half[0]))
    rails = frame & (aside > half[1] + gap)
    _fittings(c, c.pick(frame, frame, rails).astype(np.float32))
    if c.chance(0.35):
        _collimate(c, centre, (half[0] + c.size(5, 30), half[1] + c.size(5, 30)))


def small_field(c: Canvas) -> None:
    """Only a small rectangle is exposed, as for a biopsy."""
    if c.chance(0.5):
        _magnify(c, c.vary(1.2, 2.2))
    half = c.size(22, 55), c.size(22, 60)
    field = _collimate(c, (c.box[0] + half[0] * c.uniform(0.6, 1), c.nipple_row), half)
    c.mark((field > 0.5) & c.breast, "paddle")


def _magnify(c: Canvas, factor: float) -> None:
    middle = c.image.shape[0] / 2 + c.uniform(-30, 30) * c.mm
    shift = c.box[0] * (1 - factor), middle - factor * c.nipple_row
    c.move(np.array([[factor, 0, shift[0]], [0, factor, shift[1]]]))


def _press(c: Canvas, radius: Floats, size: float) -> None:
    """The wall of the paddle is a bright line, and tissue bulges up outside it."""
    from_wall = (radius - 1) * size
    outside = soften((from_wall > 0).astype(np.float32), c.size(0.5, 5)) * c.breast
    c.image = c.image + outside * c.uniform(0, 0.8) * (soften(c.image, 4) - c.image)
    c.cover(outside * c.vary(0, 0.65))
    c.image = c.image * (1 - (1 - outside) * c.uniform(0, 0.25))
    wall = np.exp(-((from_wall / c.size(0.6, 2.5)) ** 2))
    c.cover(wall * c.vary(0.25, 0.9) * np.where(c.breast, 1, c.uniform(0.2, 1)).astype(np.float32))
    c.mark(c.breast, None)
    c.mark((np.abs(from_wall) < 4 * c.mm) & c.breast, "paddle")


def _fittings(c: Canvas, metal: Floats) -> None:
    if c.chance(0.85):  # some paddles are all plastic
        c.cover(soften(metal, c.uniform(0.6, 2.5)) * c.pick(1, 1, c.vary(0.4, 1)))
        c.mark(metal > 0.5, "paddle")


def _collimate(c: Canvas, centre: Point, half: Point) -> Floats:
    """Outside the field the image is masked to black, or left white for want of X-rays."""
    ahead, aside = c.axes(centre, 0)
    sharp = (np.abs(ahead) < half[0]) & (np.abs(aside) < half[1])
    field = soften(sharp.astype(np.float32), c.uniform(0.5, 2))
    masked = c.chance(0.75)
    c.cover(1 - field, 0.0 if masked else c.white)
    c.mark(~sharp, "paddle")
    if masked:
        c.labels[~sharp] = 0
    return field
