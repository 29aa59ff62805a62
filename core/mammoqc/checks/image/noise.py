"""Noise does not hide the structure of the tissue."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import confidence_past
from mammoqc.checks.phrases import why_no_grey_levels


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    if unknown := why_no_grey_levels(image):
        return unknown
    if (over_noise := image.values["tissue_to_noise_db"]) is None:
        return Answer(None, "Too little tissue is shown to tell the noise.")
    said = f"Structures of about 2 mm stand {over_noise:.0f} dB above the noise."
    if over_noise < (limit := limits["least_db"]):
        advice = "Check the tube load and the automatic exposure control."
        confidence = confidence_past(over_noise, limit, limit - 6)  # twice the noise
        return Answer(False, f"Noise hides the tissue. {said} {advice}", confidence=confidence)
    return Answer(True, said)


CHECK = ImageCheck("noise", lambda _: True, _answer, {"least_db": 10}, spoils_picture=True)
