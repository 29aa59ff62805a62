"""The mean glandular dose is within a curve by thickness."""

import numpy as np

from mammoqc.acquisition import Acquisition
from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage

# The European guidelines' acceptable mGy for a standard breast, by mm. One woman's breast can be
# denser than that, which the allowance is for.
_CURVE = {21: 1.0, 32: 1.5, 45: 2.0, 53: 2.5, 60: 3.0, 75: 4.5, 90: 6.5}


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    stated = image.header.acquisition or Acquisition()
    dose, thickness = stated.dose_mgy, stated.thickness_mm
    if dose is None:
        return Answer(None, "The header gives no usable dose.")
    curve = [limits[f"mgy_at_{mm}_mm"] * limits["allowance"] for mm in _CURVE]
    if thickness is None:
        if dose > max(curve):
            return Answer(False, f"The dose is {dose:.2f} mGy, over the whole curve.")
        return Answer(None, f"The dose is {dose:.2f} mGy, but the thickness is not known.")
    limit = _limit(thickness, curve)
    found = f"The dose is {dose:.2f} mGy at {thickness:.0f} mm; the limit is {limit:.1f}."
    if dose <= limit:
        return Answer(True, found)
    if (image.implant or image.header.implant_declared) and not image.header.implant_displaced:
        return Answer(None, f"{found} That limit does not hold for a view with an implant.")
    return Answer(False, f"{found} Check the exposure mode and the compression.")


def _limit(thickness: float, curve: list[float]) -> float:
    """Past its last point, the curve keeps its last slope."""
    *_, before, last = _CURVE
    slope = (curve[-1] - curve[-2]) / (last - before)
    return float(np.interp(thickness, list(_CURVE), curve) + slope * max(thickness - last, 0))


CHECK = ImageCheck(
    "dose",
    lambda _: True,
    _answer,
    {"allowance": 1.25, **{f"mgy_at_{mm}_mm": mgy for mm, mgy in _CURVE.items()}},
)
