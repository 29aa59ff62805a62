"""No skin fold lies over the breast, the armpit or the inframammary fold."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import any_view


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (chance := image.values.get("skin_fold_probability")) is None:
        return NO_BREAST
    if chance > limits["most_probability"]:
        advice = "Smooth the skin toward the nipple while you compress."
        return Answer(False, f"A skin fold is seen. {advice}")
    return Answer(True, "No skin fold is seen.")


CHECK = ImageCheck("positioning", any_view, answer, {"most_probability": 0.4})
