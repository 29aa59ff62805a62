"""No picture is filed as two views."""

from itertools import combinations

from mammoqc.checks.base import Answer, Limits, StudyCheck, Views
from mammoqc.checks.pairs import view_name


def answer(views: Views, limits: Limits) -> Answer | None:
    filed = sorted({(name, r.pixel_digest or "") for r in views.every if (name := view_name(r))})
    if len({name for name, _ in filed}) < 2:
        return None
    for (name, digest), (other_name, other_digest) in combinations(filed, 2):
        if digest and digest == other_digest:
            said = f"{name} and {other_name} are the same picture."
            return Answer(False, f"{said} Check the labels, and that no view is missing.")
    return Answer(True, "Each view is a picture of its own.")


CHECK = StudyCheck("identification", answer)
