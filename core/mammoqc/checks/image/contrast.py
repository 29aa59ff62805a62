"""The tissues differ in grey from each other, and from the air."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import confidence_past
from mammoqc.checks.phrases import CHECK_EXPOSURE, why_no_grey_levels


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    if unknown := why_no_grey_levels(image):
        return unknown
    within, highlights, air = (
        image.values[f"{name}_ratio"] or 0
        for name in ("tissue_contrast", "highlight_level", "air_level")
    )
    spans = f"The tissue spans {within:.0%} of the grey range."
    if within < (limit := limits["least_tissue_ratio"]):
        said = f"The image is flat. {spans}"
        confidence = confidence_past(within, limit, limit / 2)
    elif (over_air := highlights - air) < (limit := limits["least_over_air_ratio"]):
        said = f"The brightest tissue is only {over_air:.0%} of the grey range above the air."
        confidence = confidence_past(over_air, limit, limit / 2)
    else:
        return Answer(True, spans)
    return Answer(False, f"{said} {CHECK_EXPOSURE}", confidence=confidence)


CHECK = ImageCheck(
    "contrast",
    lambda _: True,
    _answer,
    {"least_tissue_ratio": 0.08, "least_over_air_ratio": 0.25},
    spoils_picture=True,
)
