"""No picture is filed as two views."""

from itertools import combinations

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views


def answer(views: Views, limits: Limits) -> Answer | None:
    if len(views) < 2:
        return None
    for (name, one), (other_name, other) in combinations(sorted(views.items()), 2):
        if one.pixel_digest and one.pixel_digest == other.pixel_digest:
            said = f"{name} and {other_name} are the same picture."
            return Answer(False, f"{said} One of these views is missing.")
    return Answer(True, "Each view is a picture of its own.")


CHECK = StudyCheck("identification", answer)
