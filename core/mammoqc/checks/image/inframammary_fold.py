"""MLO: the inframammary fold is shown, and open."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import standard_mlo


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (chance := image.values.get("fold_open_probability")) is None:
        return NO_BREAST
    if image.landmarks.inframammary_fold is None:
        return Answer(
            False,
            "The inframammary fold is not in the image. "
            "Turn her feet and hips toward the unit, so that the fold lies on the detector.",
        )
    if chance < limits["least_probability"]:
        return Answer(
            False,
            "The inframammary fold is shown but not open. "
            "Lift the breast, and smooth the skin of the abdomen downward.",
        )
    return Answer(True, "The inframammary fold is shown and open.")


CHECK = ImageCheck("positioning", standard_mlo, answer, {"least_probability": 0.4})
