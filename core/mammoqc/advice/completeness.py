"""The views that a study needs."""

from collections.abc import Sequence

from mammoqc.advice import flags
from mammoqc.advice.base import UNKNOWN_VIEW
from mammoqc.advice.takes import Take, ViewTakes
from mammoqc.checks.rules import StudyRule

_SIDES = ("R", "L")


def absent_views(views: Sequence[ViewTakes], rule: StudyRule) -> list[str]:
    """The needed views that no image is labelled as. A supplementary view replaces none."""
    takes = [take for view in views for take in view.takes]
    imaged = [side for side in _SIDES if any(take.result.laterality == side for take in takes)]
    sides = imaged if imaged and not rule.both_sides else _SIDES
    with_implant = {take.result.laterality for take in takes if _has_implant(take)}
    needed = [side + view for view in rule.views for side in sides]
    needed += [f"{s}{view}ID" for view in rule.displaced_views for s in sides if s in with_implant]
    shown = {view.name for view in views if view.variant != "supplementary_view"}
    return [name for name in dict.fromkeys(needed) if name not in shown]


def may_be_unlabelled(name: str, views: Sequence[ViewTakes]) -> bool:
    """Whether an image that names no side or no view could be this one."""
    side, view = name[0], name[1:].removesuffix("ID")
    unlabelled = [each.takes[0].result for each in views if each.name == UNKNOWN_VIEW]
    return any(
        result.laterality in (None, side)
        and result.view in (None, view)
        and result.variant != "supplementary_view"
        for result in unlabelled
    )


def _has_implant(take: Take) -> bool:
    result = take.result
    seen = any(hint.category == "implant" for hint in flags.main_hints(result))
    declared = result.implant_declared or result.variant == "implant_displaced"
    return declared or (seen and take.flag_stands)
