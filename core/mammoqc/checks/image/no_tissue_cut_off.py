"""No edge of the image cuts the front, the bottom or a side of the breast."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import whole_breast


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if (contact := image.values.get("edge_contact_ratio")) is None:
        return NO_BREAST
    if contact <= limits["most_contact_ratio"]:
        return Answer(True, "The skin line is inside the image.")
    return Answer(
        False,
        f"An edge of the image cuts the breast, along {contact:.0%} of its depth. "
        "Centre it, or use the larger field or a second image.",
    )


CHECK = ImageCheck("positioning", whole_breast, answer, {"most_contact_ratio": 0.25})
