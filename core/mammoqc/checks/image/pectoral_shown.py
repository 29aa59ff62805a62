"""MLO: more than a trace of the muscle is in the image."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import BEHIND_IMPLANT, NO_BREAST
from mammoqc.checks.scope import standard_mlo


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (length := image.values.get("pectoral_length_ratio")) is None:
        return NO_BREAST
    said = (
        f"The muscle covers {length:.0%} of the breast's height."
        if length
        else "No muscle is seen."
    )
    if length >= limits["least_length_ratio"]:
        return Answer(True, said)
    if image.implant:
        return BEHIND_IMPLANT
    advice = "Set the detector's corner well into the armpit, and bring her closer."
    return Answer(False, f"{said} Tissue at the back is missing. {advice}")


CHECK = ImageCheck("positioning", standard_mlo, answer, {"least_length_ratio": 0.15})
