"""Which of a screening study's four standard views are missing, and which were repeated."""

from collections import Counter
from collections.abc import Sequence

from mammoqc_service.studies.members import Member

STANDARD = ("RCC", "LCC", "RMLO", "LMLO")


def missing(members: Sequence[Member]) -> list[str] | None:
    """None if it cannot be told: there is no mammogram, or an unlabelled one may fill the gap."""
    images = [m for m in members if m.status != "skipped" or m.reason_code == "tomosynthesis"]
    shown = [m for m in images if m.variant != "supplementary_view"]
    absent = [view for view in STANDARD if view not in map(_name, shown)]
    unlabelled = any(_name(m) is None for m in shown)
    return None if not images or (absent and unlabelled) else absent


def repeated(members: Sequence[Member]) -> list[str] | None:
    """An implant-displaced, partial or synthetic image beside a standard one is not a repeat.

    None if it cannot be told, since images stored by 0.1.0 do not say which of these they are.
    """
    exposures = {m.sop_instance_uid or m.id: m for m in members if m.status != "skipped"}.values()
    by_view = Counter(map(_name, exposures))
    if any(m.variant is None and _name(m) in STANDARD and by_view[_name(m)] > 1 for m in exposures):
        return None
    whole = [m for m in exposures if m.variant not in ("partial_view", "supplementary_view")]
    alike = Counter((_name(m), m.variant) for m in whole)
    twice = {name for (name, _), count in alike.items() if count > 1}
    return [view for view in STANDARD if view in twice]


def _name(member: Member) -> str | None:
    return f"{member.laterality}{member.view}" if member.laterality and member.view else None
