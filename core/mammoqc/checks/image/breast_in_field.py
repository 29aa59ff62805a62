"""No large part of the breast is missing, and it lies against the chest-wall edge."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.confidence import confidence_past
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import whole_breast

_UNSURE, _SURE = 0.4, 0.7  # low, because many of its flags are on ordinary images


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    chances = {part: image.values.get(f"{part}_lost_probability") for part in _MISSING}
    if None in chances.values():
        return NO_BREAST
    # From above, a very small breast looks like the tip of a large one.
    from_above = image.view == "CC" and image.header.view != "MLO"
    deep = (image.values.get("depth_ratio") or 0) > limits["tip_depth_ratio"]
    if image.implant or (from_above and deep):
        del chances["back"]
    if (image.values.get("fold_level_ratio") or 1) < limits["least_fold_level_ratio"]:
        said = "The breast is pushed against the top edge, and the abdomen fills the rest."
        return Answer(False, f"{said} Raise the detector into the armpit.", confidence=_UNSURE)
    if (gap := image.values.get("chest_wall_gap_ratio") or 0) > limits["most_gap_ratio"]:
        said = f"The breast lies {gap:.0%} of the image's length from the chest-wall edge."
        return Answer(False, f"{said} Bring her ribs against the detector.", confidence=_UNSURE)
    for part, chance in chances.items():
        if chance and chance > (limit := limits[f"most_{part}_probability"]):
            confidence = confidence_past(chance, limit, 1, (_UNSURE, _SURE))
            return Answer(False, _MISSING[part], confidence=confidence)
    return Answer(True, "No large part of the breast is missing.")


_MISSING = {
    "back": "Much of the back of the breast is missing. Bring her closer, and draw it forward.",
    "side": "The top or bottom edge cuts off much of the breast. Centre it on the detector.",
    "front": "The front of the breast is cut off. Use the larger field, or add an image of it.",
}
CHECK = ImageCheck(
    "positioning",
    whole_breast,
    answer,
    {
        "most_back_probability": 0.5,
        "most_side_probability": 0.8,
        "most_front_probability": 0.8,
        "most_gap_ratio": 0.07,
        "tip_depth_ratio": 0.1,
        "least_fold_level_ratio": 0.6,
    },
)
