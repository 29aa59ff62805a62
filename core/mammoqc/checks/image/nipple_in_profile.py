"""The nipple lies on the skin line, and not over the breast."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_NIPPLE
from mammoqc.checks.scope import meant_to_show_nipple


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (chance := image.values.get("nipple_in_profile_probability")) is None:
        return NO_NIPPLE
    if chance < limits["least_probability"]:
        advice = "Check the detector's height, and that the breast is not rolled."
        return Answer(False, f"The nipple lies over the breast. {advice}")
    return Answer(True, "The nipple is in profile.")


CHECK = ImageCheck("positioning", meant_to_show_nipple, answer, {"least_probability": 0.5})
