"""Things that are no fault, shown to the classifier so that it learns to let them pass."""

import cv2
import numpy as np

from mammoqc.simulation.canvas import Canvas, soften, step


def add_ordinary_things(c: Canvas) -> None:
    for thing, probability in [
        (dense_tissue, 0.2),
        (mass, 0.2),
        (bright_muscle, 0.3),
        (striation, 0.25),
        (crease, 0.3),
        (calcified_vessels, 0.12),
        (lymph_nodes, 0.25),
        (belly, 0.2),
        (specks, 0.35),
        (clips, 0.15),
        (skin_markers, 0.25),
        (scar_marker, 0.12),
        (lettering, 0.3),
        (film_border, 0.1),
    ]:
        if c.chance(probability):
            thing(c)


def dense_tissue(c: Canvas) -> None:
    _, _, width, height = c.box
    half = c.uniform(0.2, 0.45) * width, c.uniform(0.15, 0.33) * height
    radius = c.radius(c.somewhere((0.4, 0.65), (0.4, 0.65)), half) + 0.15 * c.clouds(10)
    detail = c.image - soften(c.image, 8)
    texture = 1 + 0.18 * c.clouds(5) + 0.25 * detail / (detail[c.breast].std() + 1e-3)
    c.cover(np.clip(2 - 2 * radius, 0, 1) * texture * c.uniform(0.3, 0.85) * c.breast)


def mass(c: Canvas) -> None:
    """A cyst, a lymph node or a cancer, with or without spicules."""
    centre, size = c.somewhere(down=(0.05, 0.85)), c.uniform(4, 20) * c.mm
    radius = c.radius(centre, (size, size * c.uniform(0.6, 1)), c.uniform(0, 3))
    radius += c.clouds(size / c.mm / 1.5) * c.uniform(0.02, 0.2)
    opacity = soften(np.sqrt(np.clip(1 - radius**2, 0, 1)), c.uniform(1, 4))
    for _ in c.times(6, 14) if c.chance(0.4) else ():
        spicule = c.path(centre, c.uniform(0, 7), size * c.uniform(1.3, 2.5), 0, 0.2)
        opacity = np.maximum(opacity, c.stroke(spicule, 1) * 0.3)
    c.cover(opacity * c.uniform(0.35, 0.85) * c.breast)


def bright_muscle(c: Canvas) -> None:
    """A well-shown muscle: a wedge at the top of an oblique view, a low arc behind any other."""
    left, top, width, height = c.box
    if c.oblique:
        half = c.uniform(0.25, 0.6) * width, c.uniform(0.35, 0.7) * height
        radius = c.radius((left, top), half, 0, c.uniform(0.9, 1.3))
    else:
        radius = c.radius((left, c.nipple_row), (c.uniform(6, 22) * c.mm, 0.25 * height), 0, 1.6)
    strength = c.uniform(0.25, 0.95) if c.oblique else c.uniform(0.1, 0.35)
    c.cover(np.clip((1 - radius) * c.uniform(2, 6), 0, 1) * strength * c.breast)


def striation(c: Canvas) -> None:
    """The muscle's fibres, with lines of fat between them."""
    if not c.oblique:
        return
    left, top, width, height = c.box
    half = c.uniform(0.25, 0.55) * width, c.uniform(0.35, 0.65) * height
    muscle = np.clip(4 - 4 * c.radius((left, top), half, 0, 1), 0, 1) * c.breast
    across = c.axes((left, top), np.arctan2(half[1], -half[0]) + c.uniform(-0.25, 0.1))[1]
    profile = soften(c.random.standard_normal((512, 1), np.float32), c.uniform(0.8, 3)).ravel()
    fibres = profile[(across + c.clouds(30) * c.mm).astype(int) % 512] / profile.std()
    c.image = c.image + muscle * fibres * (1 + 0.4 * c.clouds(15)) * c.uniform(0.015, 0.06)


def calcified_vessels(c: Canvas) -> None:
    for _ in c.times(1, 4):
        start, length = c.somewhere((0, 0.4)), c.uniform(30, 110) * c.mm
        vessel = c.stroke(c.path(start, c.uniform(-0.8, 0.8), length, 0, 1.6), c.uniform(1, 4))
        c.cover(vessel * (c.clouds(3) > -0.6) * c.breast * c.uniform(0.15, 0.55))


def film_border(c: Canvas) -> None:
    """A straight strip along an edge of the frame, where a film or a detector is not exposed."""
    x, y = c.axes((0, 0), c.uniform(-0.008, 0.008))
    distance = c.pick(x, x, y, len(c.image) - y, c.image.shape[1] - x)
    strip = soften((distance < c.uniform(0.5, 6) * c.mm).astype(np.float32), c.uniform(0.5, 2))
    c.cover(strip * c.uniform(0.5, 1), c.pick(c.white, c.uniform(0, 0.7)))


def lymph_nodes(c: Canvas) -> None:
    for _ in c.times(1, 6) if c.oblique else ():
        size = c.uniform(2, 9) * c.mm
        node = c.oval(
            c.somewhere((0.05, 0.6), (0.03, 0.3)), (size, size * c.uniform(0.5, 1)), c.uniform(0, 3)
        )
        c.cover(soften(node, 1.2) * c.uniform(0.3, 0.8) * c.breast)


def crease(c: Canvas) -> None:
    """The slight fold that many good images have in the armpit or under the breast."""
    start = c.somewhere((0, 0.7), c.pick((0, 0.12), (0.85, 0.98)))
    points = c.path(start, c.uniform(-1.5, 1.5), c.uniform(15, 55) * c.mm, c.uniform(-1, 1), 0.1)
    ridge = soften(c.stroke(points, c.uniform(0.7, 3) * c.mm), c.uniform(0.8, 2))
    c.cover(ridge * c.uniform(0.2, 0.65) * c.breast)
    c.cover(c.stroke(points + 2, 1.5) * c.uniform(0, 0.5) * c.breast, 0.6 * c.tissue_level)


def belly(c: Canvas) -> None:
    """A little of the abdomen or the other breast, in the lower corner at the chest wall."""
    left, top, _, height = c.box
    row = top + height
    half = c.uniform(8, 28) * c.mm, c.uniform(20, 55) * c.mm
    radius = c.radius((left, row + c.uniform(-5, 15) * c.mm), half, 0, c.uniform(1, 2))
    opacity = soften((radius < 1).astype(np.float32), 1) * c.uniform(0.5, 0.9)
    opacity[:, :left] = 0
    level = min(c.tissue_level + c.uniform(0, 0.35), c.white)
    c.cover(opacity, level + 0.03 * c.clouds(3) + (radius > 0.85) * np.float32(c.uniform(0, 0.2)))


def specks(c: Canvas) -> None:
    """A few small benign calcifications."""
    for _ in c.times(1, 7):
        size = c.uniform(0.4, 2.2) * c.mm
        c.cover(
            c.oval(c.somewhere(), (size, size * c.uniform(0.6, 1)), c.uniform(0, 3))
            * c.uniform(0.5, 1)
        )


def clips(c: Canvas) -> None:
    site = c.somewhere(down=(0.05, 0.85))
    for _ in c.times(1, 8):
        where = step(site, c.uniform(0, 7), c.uniform(0, 20) * c.mm)
        c.cover(c.oval(where, (c.uniform(1.5, 4.5) * c.mm, 0.6 * c.mm), c.uniform(0, 3), 6))


def skin_markers(c: Canvas) -> None:
    """A pellet on the nipple, a ring round a mole, or a triangle over a lump."""
    for _ in c.times(1, 3):
        centre, corners = c.somewhere((0.1, 1), (0.05, 0.95)), c.pick(0, 3, 24, 24)
        if not corners:
            c.cover(c.oval(centre, (c.uniform(0.8, 1.8) * c.mm,) * 2))
            continue
        turn = np.linspace(0, 2 * np.pi, corners + 1) + c.uniform(0, 7)
        squash = c.uniform(0.4, 1), c.uniform(0.7, 1)
        outline = np.stack([np.cos(turn), np.sin(turn)], 1) * squash * c.uniform(5, 11) * c.mm
        c.cover(c.stroke(outline + centre, c.uniform(0.5, 1.6) * c.mm) * c.uniform(0.3, 0.9))


def scar_marker(c: Canvas) -> None:
    """A short line or row of dots, taped along a scar."""
    points = c.path(c.somewhere(), c.uniform(0, 7), c.uniform(25, 90) * c.mm, c.uniform(-2, 2), 0.6)
    line = c.stroke(points, c.uniform(0.4, 1.3) * c.mm)
    if c.chance(0.4):
        line *= np.sin(c.radius(tuple(points[0]), (c.uniform(0.5, 1.2) * c.mm,) * 2)) > 0
    c.cover(line * c.uniform(0.35, 1) * c.breast)


def lettering(c: Canvas) -> None:
    """Burned-in text or a lead marker, which may touch the breast."""
    rows, columns = c.image.shape
    where = round(c.uniform(0.25, 0.85) * columns), round(c.pick(c.uniform(0.04, 0.2), 0.95) * rows)
    text = np.zeros((rows, columns), np.uint8)
    words = f"{c.pick('L', 'R')}{c.pick('', ' ', '-')}{c.pick('CC', 'MLO')}"
    cv2.putText(
        text, words, where, cv2.FONT_HERSHEY_SIMPLEX, c.uniform(0.4, 1.1), 255, c.pick(1, 2)
    )
    if c.chance(0.3):
        c.cover(
            c.oval((where[0] + 15 * c.mm, where[1]), (20 * c.mm, 12 * c.mm), 0, 8)
            * ~c.breast
            * 0.25
        )
    c.cover(text.astype(np.float32) / 255)
