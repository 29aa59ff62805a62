"""Both views of one side face the same way, as they do even from a machine that mirrors."""

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views
from mammoqc.checks.pairs import difference, pairs


def answer(views: Views, limits: Limits) -> Answer | None:
    if not (both := pairs(views, ("RCC", "RMLO"), ("LCC", "LMLO"))):
        return None
    for cc, mlo in both:
        if abs(difference(views[cc], views[mlo], "facing_deg") or 0) == 180:
            return Answer(False, f"{cc} and {mlo} face opposite ways. Check the side of each.")
    return Answer(True, "The views of each side face the same way.")


CHECK = StudyCheck("identification", answer)
