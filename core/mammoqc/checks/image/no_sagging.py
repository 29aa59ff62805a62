"""MLO: the breast is held up and out."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import standard_mlo


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (chance := image.values.get("sagging_probability")) is None:
        return NO_BREAST
    if chance > limits["most_probability"]:
        advice = "Hold it up and out until the paddle keeps it in place."
        return Answer(False, f"The breast sags. {advice}")
    return Answer(True, "The breast does not sag.")


CHECK = ImageCheck("positioning", standard_mlo, answer, {"most_probability": 0.3})
