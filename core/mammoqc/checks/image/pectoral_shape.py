"""MLO: the muscle is wide, and its edge is straight or convex."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_MUSCLE
from mammoqc.checks.scope import standard_mlo


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    angle, bulge = (image.values.get(f"pectoral_{name}") for name in ("angle_deg", "bulge_ratio"))
    if angle is None or bulge is None:
        return NO_MUSCLE
    if angle < limits["least_angle_deg"]:
        return Answer(
            False,
            f"The muscle is narrow: its edge is {angle:.0f}° from the chest wall. "
            "Set the detector's corner further back in the armpit.",
        )
    if bulge < limits["least_bulge_ratio"]:
        return Answer(
            False,
            "The muscle's edge is concave, as when it is tense. "
            "Lower the detector a little, and have her relax her arm and shoulder.",
        )
    return Answer(
        True, f"The muscle's edge is straight or convex, {angle:.0f}° from the chest wall."
    )


CHECK = ImageCheck(
    "positioning", standard_mlo, answer, {"least_angle_deg": 10, "least_bulge_ratio": -0.02}
)
