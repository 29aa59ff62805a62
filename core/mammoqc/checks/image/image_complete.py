"""No large part of the picture is missing."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import AT_THE_LIMIT, confidence_past
from mammoqc.checks.phrases import NO_BREAST


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    if image.values.get("missing_part_cut_ratio") is None:
        return NO_BREAST
    limit = limits["most_cut_ratio"]
    if (part := image.missing_part) and part.cut_ratio > limit:
        said = "A large part of the image is blank, and its straight edge cuts through the breast."
        advice = "If the unit shows the whole image, send it again. If not, repeat the view."
        confidence = confidence_past(part.cut_ratio, limit, 3 * limit)
        if part.may_be_misplaced:
            confidence = AT_THE_LIMIT / 2
        return Answer(False, f"{said} {advice}", part.box, confidence)
    return Answer(True, "No large part of the image is blank.")


CHECK = ImageCheck(
    "artefacts", lambda _: True, _answer, {"most_cut_ratio": 0.05}, spoils_picture=True
)
