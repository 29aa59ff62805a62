"""A frame to draw faults on, in millimetres, with a label for every pixel."""

from typing import Literal, TypeVar

import cv2
import numpy as np

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.imaging.preprocessing import Case, bounds_or_all, resize

T = TypeVar("T")
Point = tuple[float, float]  # x, y in pixels
Settings = Literal["training", "held_out"]
HELD_OUT = 0.08  # of each end of every range


class Canvas:
    def __init__(self, case: Case, random: np.random.Generator, settings: Settings) -> None:
        self.image: Floats = case.mammogram.pixels.astype(np.float32) / 255
        self.breast: Mask = case.breast
        self.labels: Gray = np.full(self.image.shape, ORDINARY, np.uint8)
        self.oblique = case.mammogram.header.view != "CC"
        self.mm = 1 / case.mammogram.spacing_mm  # pixels in a millimetre
        self.random = random
        self._settings = settings
        self.white = self.uniform(0.85, 1.05)  # how bright metal comes out

    def pixels(self) -> Gray:
        return np.asarray(np.round(255 * np.clip(self.image, 0, 1)), np.uint8)

    # Chance

    def vary(self, low: float, high: float) -> float:
        """A size or strength. Training draws from the range's middle, evaluation from its ends."""
        if self._settings == "training":
            share = self.uniform(HELD_OUT, 1 - HELD_OUT)
        else:
            share = self.uniform(-HELD_OUT, HELD_OUT) % 1
        return low + share * (high - low)

    def size(self, low_mm: float, high_mm: float) -> float:
        return self.vary(low_mm, high_mm) * self.mm

    def uniform(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def chance(self, probability: float) -> bool:
        return self.uniform(0, 1) < probability

    def times(self, least: int, most: int) -> range:
        return range(self.random.integers(least, most + 1))

    def pick(self, *choices: T) -> T:
        return choices[self.random.integers(len(choices))]

    def clouds(self, grain_mm: float) -> Floats:
        """Smooth noise of about unit spread."""
        shape = [int(side / (grain_mm * self.mm)) + 2 for side in self.image.shape]
        coarse = self.random.standard_normal(shape, np.float32)
        return cv2.resize(coarse, self.image.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def grain(self) -> Floats:
        """Noise as coarse and as strong as this breast's own texture."""
        strength = np.median(np.abs(self.image - soften(self.image, 4))[self.breast])
        return np.asarray((self.clouds(1.2) + self.clouds(3.5)) * strength)

    # Anatomy

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Round the breast; its left side is the chest wall."""
        return bounds_or_all(self.breast)

    @property
    def nipple_row(self) -> float:
        depths = self.breast.sum(1)
        return float(np.flatnonzero(depths >= 0.9 * depths.max()).mean())

    @property
    def tissue_level(self) -> float:
        return float(np.median(self.image[::4, ::4][self.breast[::4, ::4]]))

    def somewhere(self, across: Point = (0.1, 0.8), down: Point = (0.15, 0.85)) -> Point:
        """A point in the breast, by shares of its height and of its depth at that height."""
        left, top, _, height = self.box
        y = top + self.uniform(*down) * (height - 1)
        return left + self.uniform(*across) * float(self.breast[int(y)].sum()), y

    # Shapes: each is a map of the frame, 1 where the shape covers it

    def axes(self, centre: Point, angle: float) -> tuple[Floats, Floats]:
        """Each pixel's position along and across a direction through `centre`."""
        y = np.arange(self.image.shape[0], dtype=np.float32)[:, None] - float(centre[1])
        x = np.arange(self.image.shape[1], dtype=np.float32)[None] - float(centre[0])
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def radius(self, centre: Point, half: Point, angle: float = 0, power: float = 2) -> Floats:
        """Below 1 inside an ellipse, which a higher power makes squarer."""
        along, across = self.axes(centre, angle)
        total = np.abs(along / float(half[0])) ** power + np.abs(across / float(half[1])) ** power
        return np.asarray(total ** (1 / power))

    def oval(self, centre: Point, half: Point, angle: float = 0, power: float = 2) -> Floats:
        turn = np.linspace(0, 2 * np.pi, 64, endpoint=False)
        unit = np.stack([np.cos(turn), np.sin(turn)], 1)
        outline = np.sign(unit) * np.abs(unit) ** (2 / power) * half
        points = (
            outline @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + centre
        )
        drawn = np.zeros(self.image.shape, np.uint8)
        cv2.fillPoly(drawn, [np.round(16 * points).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
        return drawn.astype(np.float32) / 255

    def path(self, start: Point, angle: float, length: float, turn: float, wander: float) -> Floats:
        """Points of a curve that turns by `turn` radians in all, and wanders about that."""
        steps = 40
        drift = np.cumsum(self.random.normal(0, wander / np.sqrt(steps), steps))
        heading = angle + np.linspace(0, turn, steps) + drift
        moves = np.stack([np.cos(heading), np.sin(heading)], 1) * length / steps
        return np.asarray(np.cumsum(moves, 0) + start)

    def stroke(self, points: Floats, width: float) -> Floats:
        drawn = np.zeros(self.image.shape, np.uint8)
        fixed = [np.round(16 * points).astype(np.int32)]
        cv2.polylines(drawn, fixed, False, 255, max(round(width), 1), cv2.LINE_AA, shift=4)
        return drawn.astype(np.float32) / 255 * min(width, 1.0)

    # Painting

    def cover(self, opacity: Floats, level: Floats | float | None = None) -> None:
        """Put something in the beam. Where its opacity is 1, only `level` (white) is seen."""
        level = self.white if level is None else level
        self.image = self.image + np.clip(opacity, 0, 1) * (level - self.image)

    def mark(self, mask: Mask, artefact: str | None) -> None:
        """Label pixels. None marks those which are changed, yet show nothing by themselves."""
        if artefact is None:
            self.labels[mask & (self.labels == ORDINARY)] = UNSURE
        else:
            self.labels[mask] = 1 + list(ARTEFACTS).index(artefact)

    def move(self, matrix: Floats) -> None:
        """Apply an affine map to the picture and its labels."""
        size = self.image.shape[::-1]
        self.image = cv2.warpAffine(self.image, matrix, size)
        self.labels = cv2.warpAffine(self.labels, matrix, size, flags=cv2.INTER_NEAREST)
        self.breast = cv2.warpAffine(self.breast.astype(np.uint8), matrix, size) > 0

    def narrow(self, factors: Floats) -> None:
        """Draw each row toward the chest wall by a factor of its own."""
        left = self.box[0]
        rows, columns = np.indices(self.image.shape)
        y = np.asarray(rows, np.float32)
        x = np.asarray(left + (columns - left) * factors[:, None], np.float32)
        self.image = cv2.remap(self.image.astype(np.float32), x, y, cv2.INTER_LINEAR)
        self.labels = cv2.remap(self.labels, x, y, cv2.INTER_NEAREST)
        self.breast = cv2.remap(self.breast.astype(np.uint8), x, y, cv2.INTER_NEAREST) > 0


def soften(image: Floats, sigma: float) -> Floats:
    """A Gaussian blur; a wide one is made at a quarter of the size."""
    if sigma < 6:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = resize(image, (image.shape[0] // 4 + 1, image.shape[1] // 4 + 1))
    return resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), image.shape)


def step(point: Point, angle: float, distance: float) -> Point:
    return point[0] + distance * np.cos(angle), point[1] + distance * np.sin(angle)
