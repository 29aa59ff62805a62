"""Things inside the body: implants, cardiac devices, ports, wires and coarse calcifications."""

import cv2
import numpy as np

from mammoqc.arrays import Floats
from mammoqc.simulation.canvas import Canvas, Point, soften, step


def silicone_implant(c: Canvas) -> None:
    radius = _implant_outline(c, c.vary(0.3, 0.9) * c.box[2])
    _fill_implant(c, radius, density=c.vary(2.5, 20))


def implant_sliver(c: Canvas) -> None:
    """The edge of an implant that was pushed back out of the field."""
    radius = _implant_outline(c, min(c.pick(c.size(2.5, 10), c.size(6, 26)), 0.5 * c.box[2]))
    _fill_implant(c, radius, density=c.vary(2, 12), dominant=False)


def saline_implant(c: Canvas) -> None:
    """Tissue shows through, and so do the shell's wrinkles and its valve."""
    depth = c.vary(0.35, 0.9) * c.box[2]
    radius = _implant_outline(c, depth)
    inside = _fill_implant(c, radius, density=c.vary(0.7, 2.2))
    c.cover(np.exp(-(((radius - 0.99) / 0.012) ** 2)) * c.breast * c.uniform(0, 0.5))
    rim = np.argwhere((np.abs(radius - 0.95) < 0.02) & c.breast)
    for _ in c.times(0, 7) if len(rim) else ():
        y, x = c.random.choice(rim)
        wrinkle = c.path((x, y), c.uniform(1.8, 4.5), c.size(15, 55), c.uniform(-1, 1), 0.2)
        c.cover(soften(c.stroke(wrinkle, c.size(0.5, 2)), 1) * inside * c.uniform(0.2, 0.6))
    if c.chance(0.6):
        centre = c.box[0] + c.uniform(0.4, 0.9) * depth, c.nipple_row + c.uniform(-25, 25) * c.mm
        valve = c.radius(centre, (c.size(3, 7), c.size(2, 7)), c.uniform(0, 3))
        c.cover(((valve < 1) & (valve > 0.35)) * inside * c.uniform(0.3, 0.8))


def _implant_outline(c: Canvas, depth: float) -> Floats:
    left, _, _, height = c.box
    behind = c.uniform(0, 0.7) * max(depth, 35 * c.mm)  # how far its centre lies outside the image
    row = c.nipple_row - c.uniform(-0.1, 0.18 if c.oblique else 0.1) * height
    half = depth + behind, c.vary(0.14, 0.48) * height
    if depth > 35 * c.mm and c.chance(0.35):  # a tight capsule makes it round, and draws it forward
        behind = c.uniform(-0.45, 0) * depth
        half = (
            depth + behind,
            max(min((depth + behind) * c.uniform(0.7, 1.3), 0.4 * height), 30 * c.mm),
        )
    tilt = c.uniform(-0.3, 0.1) if c.oblique and depth > 30 * c.mm else c.uniform(-0.05, 0.05)
    radius = c.radius((left - behind, row), half, tilt, c.uniform(1.9, 2.6))
    return radius + c.clouds(45) * c.uniform(0, 0.035)


def _fill_implant(c: Canvas, radius: Floats, density: float, dominant: bool = True) -> Floats:
    under_skin = cv2.erode(c.breast.astype(np.uint8), np.ones((13, 13), np.uint8))
    inside = soften(((radius < 1) * under_skin).astype(np.float32), c.uniform(0.6, 1.8))
    thickness = np.sqrt(np.clip(1 - radius**2, 0, 1)) + c.uniform(0.05, 0.3)
    if dominant and c.chance(
        0.5
    ):  # the window is set for the implant, which leaves the tissue dark
        c.image = c.image * c.uniform(0.45, 1)
    level = max(c.white - c.pick(0, c.uniform(0, 0.2)), min(c.tissue_level + 0.18, 1))
    # Equalising filters leave a bright rim and a greyer middle.
    middle = soften(inside, c.size(5, 20)) * c.pick(0, 0, c.uniform(0, 0.3))
    c.image = c.image + inside * c.uniform(0, 0.8) * (soften(c.image, 8) - c.image)
    c.cover(
        inside * (1 - np.exp(-density * thickness)),
        level - middle + c.pick(0, 0.015) * c.clouds(20),
    )
    c.mark(inside > 0.5, "implant")
    return inside


def pacemaker(c: Canvas) -> None:
    """A can with its battery, circuits and leads, often half out of the image."""
    half = c.size(19, 34), c.size(12, 26)
    _can(c, _on_the_chest(c, half[1]), half, c.uniform(0, 2 * np.pi))


def pacemaker_edge(c: Canvas) -> None:
    """Only a rim of the can reaches into the image, high at the chest wall."""
    half = c.size(19, 30), c.size(16, 26)
    centre = c.box[0] + c.size(4, 12) - half[1], c.somewhere(down=(0.02, 0.3))[1]
    _can(c, centre, half, c.pick(-1.57, 1.57) + c.uniform(-0.3, 0.3))


def leads(c: Canvas) -> None:
    """Loops of lead that hang into the image from a can outside it."""
    left, top, width, height = c.box
    behind = left - 5 * c.mm, top + c.uniform(0, 0.25) * height
    above = left + c.uniform(0, 0.3) * width, top - 5 * c.mm
    start, angle = c.pick((behind, -0.2), (above, 1.2))
    thickness, turn, opacity = c.size(1.2, 2.6), c.uniform(2.5, 7), np.zeros_like(c.image)
    for _ in c.times(1, 3):
        origin = step(start, c.uniform(0, 7), c.uniform(0, 6) * c.mm)
        lead = c.path(origin, angle + c.uniform(-0.5, 0.5), c.size(70, 170), turn, 0.25)
        opacity += c.stroke(lead, thickness) * c.uniform(0.7, 1.1) * c.breast
    c.cover(soften(opacity, 0.6))
    c.mark(opacity > 0.3, "pacemaker")


def _can(c: Canvas, centre: Point, half: Point, angle: float) -> None:
    can = c.oval(centre, half, angle, c.uniform(2, 3.5))
    opacity = can * c.vary(0.4, 1.2)
    battery = c.axes(centre, angle)[0] > c.uniform(-0.3, 0.3) * half[0]
    opacity += can * battery * c.uniform(0.1, 0.5)
    for _ in c.times(6, 16):
        where = step(centre, c.uniform(0, 7), c.uniform(0, half[1]))
        part = c.oval(where, (c.size(1, 6), c.size(1, 4)), angle, 8)
        opacity += can * part * c.uniform(-0.15, 0.35)
    socket = step(centre, angle + np.pi, half[0] + 3 * c.mm)
    opacity += c.oval(socket, (6 * c.mm, 0.8 * half[1]), angle, 3) * c.uniform(0.1, 0.35)
    for _ in c.times(1, 3):
        pin = step(socket, c.uniform(0, 7), c.size(0, 4))
        opacity += c.oval(pin, (c.size(1, 2), c.size(4, 9)), angle, 8)
        turn = c.pick(-1, 1) * c.uniform(2, 9)
        lead = c.path(pin, angle + c.pick(-1.6, 1.6), c.size(70, 220), turn, 0.5)
        opacity += c.stroke(lead, c.size(0.9, 2.4)) * c.uniform(0.6, 1) * c.breast
    c.cover(soften(opacity, 0.6))
    c.mark(opacity > 0.3, "pacemaker")


def port(c: Canvas) -> None:
    """An infusion port and its catheter."""
    size, angle = c.size(9, 16), c.uniform(0, 2 * np.pi)
    centre = _on_the_chest(c, 0.3 * size)
    radius = c.radius(centre, (size, size * c.uniform(0.55, 1)), angle, c.uniform(1.6, 2.6))
    opacity = (radius < 1) * c.vary(0.5, 1.1) + (np.abs(radius - 0.6) < 0.12) * 0.5
    opacity -= (radius < 0.45) * c.uniform(0, 0.4)
    catheter = c.path(step(centre, angle, size), angle, c.size(40, 130), c.uniform(-3, 3), 0.4)
    opacity += c.stroke(catheter, c.size(1.8, 3)) * c.uniform(0.4, 0.9) * c.breast
    c.cover(soften(opacity.astype(np.float32), 0.7))
    c.mark(opacity > 0.3, "pacemaker")


def _on_the_chest(c: Canvas, may_hide: float) -> Point:
    """Over the muscle of an oblique view, and at the chest wall of any other."""
    x, y = c.somewhere((0.1, 0.7), (0.0, 0.3)) if c.oblique else c.somewhere((0, 0.25))
    if c.chance(0.45):
        x = c.box[0] + c.uniform(-0.3, 0.8) * may_hide
    if c.oblique and c.chance(0.35):
        y = c.box[1] + c.uniform(0, 1) * may_hide
    return x, y


def loop_recorder(c: Canvas) -> None:
    """A slim bar: battery at one end, circuits and an antenna at the other."""
    length, width = (
        (c.size(14, 27), c.size(2.5, 5)) if c.chance(0.75) else (c.size(24, 33), c.size(7, 10))
    )
    centre, angle = c.somewhere((0.03, 0.5), (0.2, 0.9)), c.uniform(0, 2 * np.pi)
    body = c.oval(centre, (length, width), angle, c.uniform(4, 10))
    along = c.axes(centre, angle)[0] / length
    opacity = body * np.where(along > c.uniform(-0.2, 0.2), 1.2, c.vary(0.45, 1))
    opacity *= np.where(along < -0.72, c.uniform(0.3, 1), 1)
    for _ in c.times(3, 8):
        where = step(
            step(centre, angle, -c.uniform(0, length)), angle + 1.57, c.uniform(-0.5, 0.5) * width
        )
        opacity += body * c.oval(where, (c.size(0.6, 2.5), c.size(0.6, 2)), angle, 8) * 0.4
    c.cover(soften(opacity.astype(np.float32), 0.6))
    c.mark(body > 0.5, "loop_recorder")


def wire(c: Canvas) -> None:
    """A hooked localisation wire with a stiffened stretch, running out through the skin."""
    for _ in c.times(1, 2):
        tip, angle = c.somewhere((0.2, 0.7), (0.3, 0.7)), c.uniform(-1.8, 1.8)
        points = c.path(tip, angle, c.size(130, 260), c.uniform(-2, 2), 0.15)
        hook = np.array([points[0], step(tip, angle + 0.5, c.size(8, 14))])
        opacity = c.stroke(points, c.size(0.45, 1)) + c.stroke(hook, c.size(0.45, 1))
        opacity += c.stroke(points[3:8], c.size(1, 1.8))
        c.cover(opacity * c.vary(0.8, 1.2))
        c.mark(soften(opacity, 1.5) > 0.05, "wire")


def calcified_masses(c: Canvas) -> None:
    """Popcorn, eggshell or sheet-like calcification of a centimetre or more."""
    first = c.somewhere()
    for i in c.times(1, 4):
        size = c.size(6, 22) if i == 0 else c.size(2.5, 10)
        centre = step(first, c.uniform(0, 7), i and c.size(8, 35))
        radius = c.radius(centre, (size, size * c.uniform(0.3, 1)), c.uniform(0, 3))
        radius += c.clouds(size / c.mm / 1.5) * c.uniform(0.05, 0.25)
        grain = c.clouds(c.uniform(1, 3))
        solid = (radius < 1) & (grain > c.uniform(-2, 0))
        shell = (np.abs(radius - 0.9) < 0.14) | (radius < 1) & (grain > 0.5)
        chalk = c.pick(solid, solid, shell) & c.breast
        c.cover(soften(chalk * (c.vary(0.75, 1.2) + 0.12 * grain), 0.6))
        c.mark((radius < 1) & c.breast, "calcification")


def scattered_calcifications(c: Canvas) -> None:
    """Dozens of coarse rods and spheres, through a large part of the breast."""
    centre, reach = c.somewhere((0.3, 0.6), (0.35, 0.7)), c.size(18, 55)
    chalk = np.zeros(c.image.shape, np.uint8)
    rods = c.uniform(0, 1)
    for _ in range(round(c.vary(25, 110))):
        x, y = step(centre, c.uniform(0, 7), reach * np.sqrt(c.uniform(0, 1)))
        half = (c.size(2, 6), c.size(0.4, 1)) if c.chance(rods) else (c.size(0.7, 2.8),) * 2
        to_nipple = np.degrees(np.arctan2(c.nipple_row - y, c.box[0] + c.box[2] - x))
        box = (x, y), (2 * half[0], 2 * half[1]), to_nipple + c.uniform(-25, 25)
        cv2.ellipse(chalk, box, c.uniform(170, 255), cv2.FILLED, cv2.LINE_AA)
    opacity = chalk.astype(np.float32) / 255 * c.breast
    c.cover(soften(opacity, 0.5))
    c.mark(soften(opacity, 5) > 0.04, "calcification")
