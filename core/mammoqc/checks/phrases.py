"""Answers that several checks give."""

from mammoqc.checks.base import Answer, MeasuredImage

NO_BREAST = Answer(None, "No breast is seen.")
NO_NIPPLE = Answer(None, "The nipple was not found.")
NO_MUSCLE = Answer(None, "The muscle was not found.")
BEHIND_IMPLANT = Answer(None, "An implant hides the back of the breast.")
CHECK_EXPOSURE = "Check the exposure, and the file's window."


def why_no_grey_levels(image: MeasuredImage) -> Answer | None:
    if image.values.get("tissue_level_ratio") is None:
        return NO_BREAST
    if image.missing_part:
        return Answer(None, "A blank part of the image distorts its grey levels.")
    return None
