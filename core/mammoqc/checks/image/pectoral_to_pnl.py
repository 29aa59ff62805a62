"""MLO: the muscle reaches down to the posterior nipple line."""

from mammoqc.checks.base import Answer, ImageCheck, Limits, MeasuredImage
from mammoqc.checks.phrases import BEHIND_IMPLANT, NO_BREAST, NO_NIPPLE
from mammoqc.checks.scope import standard_mlo


def answer(image: MeasuredImage, limits: Limits) -> Answer:
    if "pectoral_angle_deg" not in image.values:
        return NO_BREAST
    if image.values["pectoral_angle_deg"] is None:
        if image.implant:
            return BEHIND_IMPLANT
        return Answer(False, f"No muscle is seen. {_ADVICE}")
    if (reach := image.values.get("pectoral_reach_ratio")) is None:
        return NO_NIPPLE
    mm = image.values.get("pectoral_reach_mm")
    far = f"{abs(reach):.0%} of the breast's depth" if mm is None else f"{abs(mm):.0f} mm"
    said = f"The muscle ends {far} {'above' if reach < 0 else 'below'} the nipple line."
    met = reach >= limits["least_reach_ratio"]
    return Answer(met, said if met else f"{said} {_ADVICE}")


_ADVICE = "Have her lean in with the shoulder relaxed, and draw the breast forward from the ribs."
CHECK = ImageCheck("positioning", standard_mlo, answer, {"least_reach_ratio": 0})
