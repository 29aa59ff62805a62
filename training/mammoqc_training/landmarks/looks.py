"""Other makers' looks, for the landmark network's picture.

Unlike `mammoqc.simulation.looks`, these never redraw the outline, where a faint nipple lies.
"""

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.measurements.landmark_network import normalised
from mammoqc.simulation.canvas import soften


def restyled(picture: Floats, random: np.random.Generator) -> Floats:
    uniform = random.uniform
    inside = np.clip((soften(picture, 0.7) - 0.02) / uniform(0.03, 0.12), 0, 1)
    reach = uniform(6, 20)
    local = soften(picture * inside, reach) / (soften(inside, reach) + 1e-3)
    if random.random() < 0.55:  # thickness levelled out, as on most digital machines
        level = uniform(0.25, 0.75) + (local - np.median(local[::8, ::8])) * uniform(0.1, 0.7)
        levelled = np.maximum(level + (picture - local) * np.exp(uniform(-1.2, 1)), 0.05)
        picture = inside * levelled + (1 - inside) * picture
    if random.random() < 0.15:  # a pale breast on black, as when no window was applied
        floor = uniform(0.4, 0.85)
        picture = inside * (floor + (1 - floor) * picture) + (1 - inside) * picture
    if random.random() < 0.35:  # a bright skin line
        skin = np.clip(2 * (inside - soften(inside, uniform(1, 2.5))), 0, 1)
        picture = picture + skin * uniform(0.1, 0.9)
    if random.random() < 0.4:
        picture = picture + uniform(0.2, 1.5) * (picture - soften(picture, uniform(1, 5)))
    if random.random() < 0.7:
        steps = np.exp(random.normal(0, 0.33, 5)).cumsum()
        curve = np.interp(np.arange(256), np.linspace(0, 255, 6), [0, *steps / steps[-1]])
        grey = np.clip(picture * 212, 0, 255).astype(np.uint8)
        picture = cv2.LUT(grey, (curve ** np.exp(uniform(-0.45, 0.3))).astype(np.float32))
    if random.random() < 0.15:  # a window that loses the skin line
        picture = np.maximum(picture - uniform(0, 0.1), 0)
    if random.random() < 0.3:
        picture = soften(picture, uniform(0.4, 1.1))
    if random.random() < 0.5:
        noise = random.standard_normal(picture.shape, np.float32) * uniform(0, 0.045)
        picture = picture + noise * (inside + uniform(0, 0.15) * (random.random() < 0.3))
    return normalised(picture)
