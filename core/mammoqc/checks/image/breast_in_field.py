"""No large part of the breast is missing, and it lies against the chest-wall edge."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import whole_breast


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    chances = {part: image.values.get(f"{part}_lost_probability") for part in _MISSING}
    if None in chances.values():
        return NO_BREAST
    if image.implant:
        del chances["back"]
    if (gap := image.values.get("chest_wall_gap_ratio") or 0) > limits["most_gap_ratio"]:
        said = f"The breast lies {gap:.0%} of the image's length from the chest-wall edge."
        return Answer(False, f"{said} Bring her ribs against the detector.")
    part = max(chances, key=lambda part: chances[part] or 0)
    if (chances[part] or 0) > limits["most_probability"]:
        return Answer(False, _MISSING[part])
    return Answer(True, "No large part of the breast is missing.")


_MISSING = {
    "back": "Much of the back of the breast is missing. Bring her closer, and draw it forward.",
    "side": "The top or bottom edge cuts off much of the breast. Centre it on the detector.",
    "front": "The front of the breast is cut off. Use the larger field, or add an image of it.",
}
CHECK = ImageCheck(
    "positioning", whole_breast, answer, {"most_probability": 0.8, "most_gap_ratio": 0.07}
)
