"""Erosion: how much of the crop is solidly bright, as implants and metal are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel, Field

from mammoqc.arrays import Mask
from mammoqc.detectors.base import Measurement
from mammoqc.imaging.preprocessing import Case
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Category, Hint


class ErosionSettings(BaseModel, frozen=True, extra="forbid"):
    threshold: int = Field(220, ge=1, le=254)
    # Five passes of a 5x5 kernel over a full-size image are one pass of a square this wide.
    width_mm: float = Field(2.0, gt=0, le=20)


class Erosion:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._settings = ErosionSettings.model_validate(settings)

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        return [{"erosion": erode(case, self._settings)} for case in cases]


def erode(case: Case, settings: ErosionSettings) -> Measurement:
    """The share of the padded crop that is still bright after erosion."""
    bright = (case.mammogram.pixels > settings.threshold) & case.breast
    side = 2 * int(settings.width_mm / case.mammogram.spacing_mm / 2) + 1
    left = cv2.erode(bright.astype(np.uint8), np.ones((side, side), np.uint8))
    if not left.any():
        return Measurement(0.0)
    share = np.count_nonzero(left) / (case.window.width * case.window.height)
    return Measurement(share, [_name_largest_region(case, left > 0)], left.astype(np.float32))


def _name_largest_region(case: Case, bright: Mask) -> Hint:
    """Guess from size, shape and place alone, hence the low confidence."""
    _, _, regions, _ = cv2.connectedComponentsWithStats(bright.astype(np.uint8))
    x, y, width, height, area = map(int, max(regions[1:], key=lambda region: region[-1]))
    cm2 = area * case.mammogram.spacing_mm**2 / 100
    rows = np.flatnonzero(case.breast.any(1))
    depth = (y + height / 2 - rows[0]) / len(rows)  # 0 at the top of the breast, 1 at its foot
    at_chest_wall = x - case.window.x < 0.05 * case.window.width
    compact = area > 0.55 * width * height

    category: Category
    if at_chest_wall and cm2 > 15 and 0.3 < depth < 0.75:
        category, where = "implant", "against the chest wall"
    elif depth < 0.35 and compact and 4 < cm2 < 35:
        category, where = "pacemaker", "high on the chest"
    elif depth < 0.35 or depth > 0.85:
        category, where = "improper_radiography", "at the edge of the breast"
    else:
        category, where = "atypical_lesion", "inside the breast"
    evidence = f"A solid bright region of {cm2:.1f} cm² lies {where}."
    return Hint(category=category, confidence=0.4, evidence=evidence, box=(x, y, width, height))
