"""The header's side fits the way in which the image is stored.

A mirrored or turned image is no fault, so only PatientOrientation can contradict the side: an MLO
view runs down and inward, which is toward the right on a left breast.
"""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import NO_BREAST
from mammoqc.checks.scope import any_view


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    side, directions = image.header.laterality, set("".join(image.header.orientation))
    if side is None:
        return Answer(None, "The file names no side.")
    inward, outward = ("R", "L") if side == "L" else ("L", "R")
    if (
        image.header.view == "MLO"
        and len(directions & {"F", "H"}) == len(directions & {"L", "R"}) == 1
    ):
        if {"F", inward} <= directions or {"H", outward} <= directions:
            return Answer(True, "The side fits the stored orientation.")
        said = f"The header says {_SIDES[side]}, but its orientation is that of a {_SIDES[inward]}"
        return Answer(False, f"{said} breast. Check the side.")
    if (facing := image.values.get("facing_deg")) is None:
        return NO_BREAST
    if facing == (0 if side == "L" else 180):
        return Answer(True, f"The breast faces as a {_SIDES[side]} one usually does.")
    return Answer(
        None,
        f"The breast does not face as a {_SIDES[side]} one usually does. Some machines mirror or "
        "turn their images, so only the study's other views can tell if the side is wrong.",
    )


_SIDES = {"L": "left", "R": "right"}
CHECK = ImageCheck("identification", any_view, answer)
