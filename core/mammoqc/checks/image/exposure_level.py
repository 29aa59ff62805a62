"""The tissue is lost neither in white nor in black."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import AT_THE_LIMIT, confidence_past
from mammoqc.checks.phrases import CHECK_EXPOSURE, why_no_grey_levels


def _answer(image: MeasuredImage, limits: Limits) -> Answer:
    if unknown := why_no_grey_levels(image):
        return unknown
    white, black, highlights, peak, level = (
        image.values[f"{name}_ratio"] or 0
        for name in ("white_area", "black_area", "highlight_level", "peak_level", "tissue_level")
    )
    if white > (limit := limits["most_white_ratio"]):
        said = f"The image is too bright: {white:.0%} of the breast is pure white."
        confidence = confidence_past(white, limit, 1 if image.implant else 1.5 * limit)
    elif highlights < (limit := limits["least_highlight_ratio"]):
        said = f"The image is too dark: the brightest tissue has {highlights:.0%} of full white."
        confidence = confidence_past(highlights, limit, limit / 2)
    elif black > (limit := limits["most_black_ratio"]):
        said = f"The image is too dark: {black:.0%} of the breast is as black as the air."
        confidence = confidence_past(black, limit, 2 * limit)
    elif peak < limits["least_peak_ratio"]:
        said = f"The image is too dark: nothing in it has more than {peak:.0%} of full white."
        confidence = AT_THE_LIMIT
    else:
        return Answer(True, f"The tissue has a middle grey of {level:.0%} of full white.")
    return Answer(False, f"{said} {CHECK_EXPOSURE}", confidence=confidence)


CHECK = ImageCheck(
    "exposure_level",
    lambda _: True,
    _answer,
    {
        "most_white_ratio": 0.2,
        "most_black_ratio": 0.4,
        "least_highlight_ratio": 0.25,
        "least_peak_ratio": 0.41,
    },
    spoils_picture=True,
)
