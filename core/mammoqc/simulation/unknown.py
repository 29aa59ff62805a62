"""Patterns of no known kind, so that the classifier learns what tissue is, and not only a list."""

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.simulation.canvas import Canvas, soften, step


def unknown_pattern(c: Canvas) -> None:
    region = _region(c) * c.breast
    content = c.pick(_noise, _waves, _blots, _scribbles, _turned_tissue, _hole)(c)
    c.cover(region * c.vary(0.6, 1), content)
    c.mark(region > 0.5, "unknown")


def _region(c: Canvas) -> Floats:
    centre, size = c.somewhere((0.2, 0.8)), c.size(12, 45)
    if c.chance(0.4):
        half = size, size * c.uniform(0.3, 1)
        return soften(c.oval(centre, half, c.uniform(0, 3), c.uniform(1, 12)), c.uniform(0.5, 3))
    angles = np.sort(c.random.uniform(0, 2 * np.pi, c.random.integers(4, 10)))
    corners = [step(centre, angle, size * c.uniform(0.6, 1.4)) for angle in angles]
    drawn = cv2.fillPoly(np.zeros(c.image.shape, np.uint8), [np.array(corners, np.int32)], 1)
    return soften(drawn.astype(np.float32), 0.7)


def _noise(c: Canvas) -> Floats:
    return c.uniform(0.1, 0.9) + c.clouds(c.uniform(0.5, 1.5)) * c.vary(0.15, 0.4)


def _waves(c: Canvas) -> Floats:
    centre, pitch = c.somewhere(), c.size(0.5, 2.5)
    distance = c.pick(c.axes(centre, c.uniform(0, 3))[0], c.radius(centre, (1, 1)))
    return np.asarray(c.image + np.sin(distance / pitch) * c.vary(0.12, 0.5))


def _blots(c: Canvas) -> Floats:
    return np.where(c.clouds(c.uniform(2, 6)) > c.uniform(-0.5, 0.5), 0, c.image)


def _scribbles(c: Canvas) -> Floats:
    ink = np.zeros(c.image.shape, np.uint8)
    ends = c.random.integers(0, c.image.shape[::-1], (c.random.integers(25, 70), 2))
    cv2.polylines(ink, [ends.astype(np.int32)], False, 1, c.pick(1, 2, 3))
    return np.where(ink, c.pick(0, 0, c.white), c.image).astype(np.float32)


def _turned_tissue(c: Canvas) -> Floats:
    return np.asarray(c.pick(1 - c.image, c.image[::-1] * c.pick(0.4, 1.8)))


def _hole(c: Canvas) -> Floats:
    return np.full_like(c.image, c.uniform(0, 0.4) * c.tissue_level)
