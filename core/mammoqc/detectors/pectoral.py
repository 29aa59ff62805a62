"""Pectoral analysis: the straight lines that folds and streaks leave in an MLO view's muscle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, Field

from mammoqc.arrays import Gray, Mask
from mammoqc.detectors.base import Measurement
from mammoqc.imaging.preprocessing import Case, bounds, resize
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Hint

SIZE = 256
BORDER_ANGLES = np.deg2rad(10), np.deg2rad(70)  # of the border's normal
BORDER_FARTHEST = 182  # pixels from the top-left corner
BORDER_VOTES = 40
MOST_LINES = 8  # more than this means that the cut took in breast tissue


class PectoralSettings(BaseModel, frozen=True, extra="forbid"):
    nearest: int = Field(5, ge=0, lt=BORDER_FARTHEST)  # of the border to the top-left corner
    canny: tuple[int, int] = (170, 220)
    votes: int = Field(50, ge=1)


class Pectoral:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._settings = PectoralSettings.model_validate(settings)

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        return [{"pectoral": count_lines(case, self._settings)} for case in cases]


def count_lines(case: Case, settings: PectoralSettings) -> Measurement:
    """The number of lines in the muscle. An image of unknown view may be an MLO, so it is tried."""
    if case.mammogram.header.view not in ("MLO", None):
        return Measurement(None)
    image = resize(case.crop, (SIZE, SIZE))
    breast = case.window.cut(case.breast.astype(np.uint8), (SIZE, SIZE))
    # Away from the skin, and from the frame's edge, which is the straightest line of all.
    inside = cv2.erode(breast, np.ones((9, 9)), borderValue=0) > 0
    muscle = find_muscle(image, inside, settings.nearest) & inside
    edges = cv2.Canny(image, *settings.canny) * muscle
    lines = _lines(edges, settings.votes)
    if not 0 < len(lines) <= MOST_LINES:
        return Measurement(0.0)
    heat = case.window.paste(
        cv2.dilate(edges, np.ones((5, 5))).astype(np.float32) / 255, case.breast.shape
    )
    hint = Hint(
        category="improper_radiography",
        confidence=0.4,
        evidence=f"The pectoral muscle holds straight lines ({len(lines)}), as folds leave.",
        box=bounds(heat > 0),
    )
    return Measurement(float(len(lines)), [hint], heat)


def find_muscle(image: Gray, inside: Mask, nearest: int) -> Mask:
    """The corner cut off by the nearest line that could be the muscle's border, if there is one."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 5)
    # Gradients in sixteenths of a grey level: after such a blur, whole levels are too coarse.
    across, down = (
        (16 * cv2.Sobel(smooth, -1, *axis)).astype(np.int16) for axis in [(1, 0), (0, 1)]
    )
    darker_outward = (across < 0) & (down < 0)
    edges = cv2.Canny(across, down, 60, 120, L2gradient=True) * (inside & darker_outward)
    found = _lines(edges, BORDER_VOTES, BORDER_ANGLES)
    borders = [
        (distance, angle) for distance, angle in found if nearest < distance <= BORDER_FARTHEST
    ]
    if not borders:
        return np.zeros(image.shape, bool)
    distance, angle = min(borders)
    y, x = np.ogrid[:SIZE, :SIZE]
    return np.asarray(x * np.cos(angle) + y * np.sin(angle) < distance)


def _lines(edges: Gray, votes: int, angles: tuple[float, float] = (0, np.pi)) -> list[list[float]]:
    """Each line's distance from the top-left corner, and the angle of its normal."""
    lines = cv2.HoughLines(edges, 1, np.pi / 180, votes, None, 0, 0, *angles)
    return list(np.reshape(np.asarray(lines), (-1, 2)).tolist())
