"""The area of the breast that touches the paddle, and the pressure on it."""

import cv2
import numpy as np

from mammoqc.acquisition import Acquisition
from mammoqc.arrays import Mask
from mammoqc.imaging.preprocessing import Case, bounds_or_all

_RIM_PIXELS = 2  # of air, which the breast's mask takes in
_LEAST_CM2 = 10  # the estimate of a smaller area is too unsure to divide by


def compression_values(case: Case) -> dict[str, float | None]:
    """What the device states comes before what the image shows."""
    mammogram = case.mammogram
    stated = mammogram.header.acquisition or Acquisition()
    area, pressure = stated.contact_area_cm2, stated.pressure_kpa
    if area is None and pressure and stated.force_n:
        area = 10 * stated.force_n / pressure
    if area is None and stated.thickness_mm and mammogram.spacing_stated:
        spacing_mm = mammogram.spacing_mm / (stated.magnification or 1)
        estimate = contact_area_cm2(case.breast, spacing_mm, stated.thickness_mm)
        area = estimate if estimate >= _LEAST_CM2 else None
    if pressure is None and area and stated.force_n:
        pressure = 10 * stated.force_n / area
    return {
        "contact_area_cm2": area and round(area, 1),
        "pressure_kpa": pressure and round(pressure, 1),
    }


def contact_area_cm2(breast: Mask, spacing_mm: float, thickness_mm: float) -> float:
    """Between two plates the breast's edge is a half circle, so its last part touches neither.

    Where the frame or the chest wall cuts the breast, there is no such edge.
    """
    chest_wall = bounds_or_all(breast)[0] + 2 * _RIM_PIXELS
    tissue = breast.astype(np.uint8)
    tissue[:, :chest_wall] = tissue[:, [min(chest_wall, tissue.shape[1] - 1)]]
    from_skin = cv2.distanceTransform(tissue, cv2.DIST_L2, cv2.DIST_MASK_5) - _RIM_PIXELS
    touching = breast & (from_skin > thickness_mm / 2 / spacing_mm)
    return float(touching.sum() * spacing_mm**2 / 100)
