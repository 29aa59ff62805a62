"""Faults of technique and equipment: folds, things in the beam, detector bands and blur."""

import cv2
import numpy as np

from mammoqc.simulation.canvas import Canvas, soften, step


def folds(c: Canvas) -> None:
    """Doubled skin is a bright ridge, with a dark line of trapped air along one side."""
    start = c.somewhere((0, 0.8), (0, 0.12)) if c.oblique else c.somewhere((0, 0.3), (0, 0.6))
    angle = c.uniform(1.2, 2.2) if c.chance(0.7) else c.uniform(-0.3, 1.2)
    grain = c.grain()
    for _ in c.times(1, 5):
        origin = step(start, angle + 1.57, c.uniform(-20, 20) * c.mm)
        points = c.path(
            origin, angle + c.uniform(-0.3, 0.3), c.size(50, 130), c.uniform(-0.7, 0.7), 0.1
        )
        width = c.size(3, 13)
        beside = np.array(step((0, 0), angle + c.pick(-1.57, 1.57), width / 2))
        fading = np.clip(
            2.5 - 2.5 * c.radius(tuple(points[15]), (np.ptp(points, axis=0).max() * 0.7,) * 2), 0, 1
        )
        ridge = soften(c.stroke(points, width), c.uniform(0.1, 0.35) * width) * fading * c.breast
        air = soften(c.stroke(points + beside, c.size(0.8, 3)), 0.9) * fading * c.breast
        c.cover(ridge * c.vary(0.45, 1.0), c.white + grain)
        c.cover(air * c.uniform(0.2, 0.9), 0.6 * c.tissue_level)
        c.mark(ridge + air > 0.35, "fold")


def skin_roll(c: Canvas) -> None:
    """A deep crease from the chest wall to a notch in the skin, with a roll of tissue above it."""
    left, top, _, height = c.box
    row = top + c.uniform(0.1, 0.36) * height
    depth = max(float(c.breast[int(row)].sum()), 1)
    slope = c.uniform(-0.8, 0.6) if c.oblique else c.uniform(-1.1, -0.3)
    along, below = c.axes((left + depth, row), slope)
    below = below + along * (along + depth) / depth * c.uniform(0, 0.5) + c.clouds(30) * c.mm

    notch = np.exp(-np.abs(np.arange(len(c.image)) - row) / c.size(3, 9)) * c.size(4, 14) / depth
    c.narrow(1 + np.minimum(notch, 0.4))
    roll = soften((below < 0).astype(np.float32), 1.5) * c.breast
    width = c.size(1, 3.2) * np.clip(1 - c.uniform(0, 0.8) * along / depth, 0.5, 2)
    ridge = np.exp(-((below / width) ** 2)) * c.breast
    halo = np.exp(-(((np.abs(below) - 2.5 * width) / width) ** 2)) * c.breast
    c.cover(roll * c.uniform(0.05, 0.45), c.white + 2 * c.grain())
    c.cover(halo * c.pick(0, c.uniform(0.2, 0.8)), 0.4 * c.tissue_level)
    c.cover(ridge * c.vary(0.55, 1.1))
    c.mark(roll > 0.5, None)
    c.mark(ridge > 0.25, "fold")


def abdomen(c: Canvas) -> None:
    """So much of the belly that it lies over the lower breast."""
    left, top, _, height = c.box
    half = c.size(35, 70), c.size(55, 120)
    centre = left, min(top + height + c.uniform(-0.1, 0.4) * half[1], len(c.image))
    radius = c.radius(centre, half, c.uniform(-0.2, 0.1), c.uniform(1.5, 3)) + c.clouds(40) * 0.03
    radius[:, :left] = 2
    flesh, grain = soften((radius < 1).astype(np.float32), 1), c.grain()
    c.cover(flesh * ~c.breast, c.tissue_level + c.uniform(0, 0.25) + grain)
    c.cover(flesh * c.breast * c.vary(0.3, 0.75), c.white + grain)
    c.cover(flesh * np.exp(-np.abs(1 - radius) * half[0] / c.size(1, 4)) * c.uniform(0.1, 0.9))
    c.mark(flesh > 0.5, "object")


def streaks(c: Canvas) -> None:
    """Many fine bright and dark lines over the muscle, as hair or bunched skin leave."""
    centre = c.somewhere((0.1, 0.5), (0.08, 0.25)) if c.oblique else c.somewhere((0.05, 0.25))
    angle = c.uniform(0.9, 2.3)
    region = np.clip(3 - 3 * c.radius(centre, (c.size(35, 70), c.size(15, 35)), angle), 0, 1)
    region *= c.breast
    across = c.axes(centre, angle)[1] + c.clouds(35) * c.size(0.5, 4)
    profile = c.random.standard_normal(1024).astype(np.float32)
    lines = soften(profile[(across / c.size(1, 3.5)).astype(int) % 1024], c.uniform(0.7, 1.5))
    strength = c.vary(0.35, 0.9)
    c.cover(region * np.clip(lines + 0.4, 0, 1.5) * strength)
    c.cover(region * np.clip(-lines, 0, 1) * strength * 0.6, 0.6 * c.tissue_level)
    c.mark(region > 0.5, "fold")


def body_part(c: Canvas) -> None:
    """A chin, shoulder or hand: a large density, perhaps with bone, that enters from an edge."""
    left, top, width, height = c.box
    half, reach = (c.size(40, 90), c.size(35, 80)), c.size(22, 60)
    if c.chance(0.7):
        centre = left + c.uniform(0, 0.8) * width, c.pick(0, top) + reach - half[1]
    else:
        centre = (
            left + 0.7 * reach - half[0],
            top + c.pick(c.uniform(0, 0.2), c.uniform(0.8, 1)) * height,
        )
    radius = c.radius(centre, half, c.uniform(-0.4, 0.4), c.uniform(1.5, 3)) + c.clouds(40) * 0.05
    thickness = np.sqrt(np.clip(1 - radius**2, 0, 1))
    bone = (radius < c.uniform(0, 0.75)) * (0.6 + 0.2 * c.clouds(3))
    opacity = soften(1 - np.exp(-c.vary(1, 5) * thickness - bone), c.uniform(0.7, 3))
    opacity[:, :left] = 0
    c.cover(opacity, c.white - c.uniform(0.03, 0.2) + c.grain() * c.uniform(0.3, 1))
    c.mark(opacity > 0.3, "object")


def arm(c: Canvas) -> None:
    """Flesh of the arm or shoulder, with a texture and skin line of its own, across the top."""
    left, top, width, _ = c.box
    half, grain = (c.size(35, 90), c.size(25, 60)), c.grain()
    centre = left + c.uniform(-0.1, 0.25) * width, top - c.uniform(-0.25, 0.5) * half[1]
    radius = c.radius(centre, half, c.uniform(-0.5, 0.7), c.uniform(1.1, 2.6)) + c.clouds(35) * 0.06
    radius[:, :left] = 2
    inward = (1 - radius) * min(half)  # about the distance from its skin
    flesh = soften((inward > 0).astype(np.float32), 0.8)

    own = c.tissue_level + c.uniform(-0.03, 0.25) + grain + 0.03 * c.clouds(15)
    c.cover(flesh * ~c.breast, own)
    c.cover(flesh * c.breast * c.vary(0.2, 0.75), c.white + 2 * grain)
    c.cover(flesh * np.exp(-np.abs(inward) / c.size(1, 6)) * c.vary(0.3, 1))
    trapped_air = np.exp(-(((inward + 1.5 * c.mm) / c.size(0.5, 2)) ** 2))
    c.cover(trapped_air * c.breast * c.uniform(0, 0.8), 0.5 * c.tissue_level)
    c.mark(flesh > 0.5, None)
    c.mark(np.abs(inward - 5 * c.mm) < 8 * c.mm, "object")


def jewellery(c: Canvas) -> None:
    """A necklace, the rim of spectacles, or a clasp."""
    start = c.somewhere((0, 0.6), (0, 0.3))
    points = c.path(start, c.uniform(0, 2.5), c.size(70, 170), c.pick(-1, 1) * c.uniform(1, 6), 0.3)
    if c.chance(0.5):
        metal = c.stroke(points, c.size(2, 5))
    else:
        bead = c.size(1.3, 3)
        metal = np.max([c.oval((x, y), (bead, bead)) for x, y in points], axis=0)
    if c.chance(0.5):
        metal += c.oval(
            tuple(points[20]), (c.size(5, 14), c.size(3, 9)), c.uniform(0, 3), c.uniform(1, 6)
        )
    c.cover(metal)
    c.mark(metal > 0.3, "object")


def detector_bands(c: Canvas) -> None:
    """Rows or columns that are dead, saturated or out of calibration."""
    angle, kind = c.pick(0, np.pi / 2), c.pick("dead", "white", "offset", "striped")
    for _ in c.times(1, 3):
        across = c.axes(c.somewhere(), angle)[1]
        band = np.abs(across) < (c.size(10, 40) if kind == "striped" else c.size(0.8, 12))
        if kind in ("dead", "white"):
            c.cover(band.astype(np.float32), 0.0 if kind == "dead" else c.white)
        else:
            pattern = (
                np.sign(np.sin(across / c.size(0.5, 2))) if kind == "striped" else c.pick(-1, 1)
            )
            c.image = c.image + band * pattern * np.float32(c.vary(0.1, 0.3)) * c.breast
        c.mark(band & c.breast, "band")


def blur(c: Canvas) -> None:
    """Movement of several millimetres during the exposure."""
    if c.chance(0.5):
        c.image = soften(c.image, c.size(1.5, 3.5))
    else:
        reach, angle = round(c.size(3.5, 8)), c.uniform(0, np.pi)
        trail = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
        dx, dy = (round(offset) for offset in step((0, 0), angle, reach))
        cv2.line(trail, (reach - dx, reach - dy), (reach + dx, reach + dy), 1, 2)
        c.image = cv2.filter2D(c.image, -1, trail / trail.sum())
    c.mark(c.breast, "blur")
