"""Fat is seen behind the glandular tissue, so all of that tissue is in the image."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import BEHIND_IMPLANT, NO_BREAST
from mammoqc.checks.scope import whole_breast


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (chance := image.values.get("fat_behind_gland_probability")) is None:
        return NO_BREAST
    if image.implant:
        return BEHIND_IMPLANT
    if chance < limits["least_probability"]:
        advice = "Draw more of the breast onto the detector."
        return Answer(False, f"Glandular tissue runs into the chest-wall edge. {advice}")
    return Answer(True, "Fat is seen behind the glandular tissue.")


CHECK = ImageCheck("positioning", whole_breast, answer, {"least_probability": 0.7})
