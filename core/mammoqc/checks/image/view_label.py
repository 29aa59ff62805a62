"""The header's view is the one that the pixels show."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import whole_breast


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (oblique := image.values.get("oblique_probability")) is None:
        return NO_BREAST
    stated, seen = image.header.view, "MLO" if oblique > 0.5 else "CC"
    if stated is None:
        shown = f"show the view {seen}" if image.view else "do not tell it"
        return Answer(None, f"The file names no view. The pixels {shown}.")
    if stated == seen:
        return Answer(True, f"The pixels show the view {seen}, as the header says.")
    if image.view == stated:
        return Answer(None, f"The header says {stated}, and the pixels leave it in doubt.")
    said = f"The header says {stated}, but the pixels show the view {seen}."
    return Answer(False, f"{said} Correct the label, and check that no view is missing.")


CHECK = ImageCheck(
    "identification",
    lambda image: whole_breast(image) and image.view in (None, "CC", "MLO"),
    answer,
)
