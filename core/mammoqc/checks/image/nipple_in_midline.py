"""CC: the nipple points straight ahead."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_NIPPLE
from mammoqc.checks.scope import meant_to_show_nipple


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (angle := image.values.get("nipple_angle_deg")) is None:
        return NO_NIPPLE
    said = f"The nipple is {angle:.0f}° from the midline."
    if angle > limits["most_angle_deg"]:
        return Answer(False, f"{said} Have her face the unit squarely, and centre the breast.")
    return Answer(True, said)


CHECK = ImageCheck(
    "positioning",
    lambda image: meant_to_show_nipple(image) and image.view == "CC",
    answer,
    {"most_angle_deg": 15},
)
