"""The left and right views show as much tissue, and the muscle at the same angle."""

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views
from mammoqc.checks.pairs import NOT_MEASURED, difference, pairs


def answer(views: Views, limits: Limits) -> Answer | None:
    if not (both := pairs(views, ("RCC", "LCC"), ("RMLO", "LMLO"))):
        return None
    faults, complete = [], True
    for right, left in both:
        depth = difference(views[right], views[left], "pnl_mm")
        angle = difference(views[right], views[left], "pectoral_angle_deg") or 0
        complete &= depth is not None
        if depth is not None and abs(depth) > limits["most_difference_mm"]:
            short, long = (right, left) if depth < 0 else (left, right)
            faults.append(
                f"The nipple line is {abs(depth):.0f} mm shorter on {short} than on {long}."
            )
        if abs(angle) > limits["most_difference_deg"]:
            faults.append(f"The muscles' angles differ by {abs(angle):.0f}°.")
    if faults:
        advice = "Unless her breasts differ, position both sides alike."
        return Answer(False, " ".join([*faults, advice]))
    return Answer(True, "Left and right are positioned alike.") if complete else NOT_MEASURED


CHECK = StudyCheck("positioning", answer, {"most_difference_mm": 10, "most_difference_deg": 10})
