"""Both views of one side face the same way, as they do even from a machine that mirrors."""

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views
from mammoqc.checks.pairs import difference, pairs


def answer(views: Views, limits: Limits) -> Answer | None:
    if not (both := pairs(views, ("RCC", "RMLO"), ("LCC", "LMLO"))):
        return None
    turns = {(cc, mlo): difference(views[cc], views[mlo], "facing_deg") for cc, mlo in both}
    for (cc, mlo), turn in turns.items():
        if turn in (180, -180):
            return Answer(False, f"{cc} and {mlo} face opposite ways. Check the side of each.")
    if any(turn != 0 for turn in turns.values()):
        return Answer(None, "A view is blank, mislabelled or stored on its side.")
    return Answer(True, "The views of each side face the same way.")


CHECK = StudyCheck("identification", answer)
