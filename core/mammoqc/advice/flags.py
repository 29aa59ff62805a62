"""Which hints of a flagged image are faults that a repeat could mend, and which need a look."""

from mammoqc.advice.base import RepeatReason
from mammoqc.result import Category, Hint, Result

_SURE = 0.8
_LIKELY = 0.5
# The hints that a device brings with it: its edges and leads look like artefacts, and an implant
# also upsets the measures of the whole frame.
_SIDE_EFFECTS: dict[Category, set[Category]] = {
    "implant": {"improper_radiography", "incorrect_exposure", "improper_placement"},
    "pacemaker": {"improper_radiography"},
    "loop_recorder": {"improper_radiography"},
}
_REASONS: dict[Category, RepeatReason] = {
    "improper_placement": "positioning",
    "incorrect_exposure": "exposure",
}


def main_hints(result: Result) -> list[Hint]:
    """The best hint, those of unmet checks, and sure ones that are no side effect of a device."""
    unmet = _unmet_evidence(result)
    explained: set[Category] = set()
    hints = []
    for rank, hint in enumerate(result.hints if result.flagged else []):
        sure = rank == 0 or hint.confidence >= _SURE
        if hint.evidence in unmet or (sure and hint.category not in explained):
            hints.append(hint)
        explained |= _SIDE_EFFECTS.get(hint.category, set())
    return hints


def faults(result: Result) -> list[Hint]:
    """A repeat costs dose, so a detector's hint asks for one only if it is likelier than not."""
    unmet = _unmet_evidence(result)
    named = [hint for hint in main_hints(result) if hint.kind == "fault"]
    return [hint for hint in named if hint.confidence >= _LIKELY or hint.evidence in unmet]


def reasons_to_look(result: Result) -> list[str]:
    """An implant that the header declares is no reason."""
    if result.flagged and not result.hints:
        return ["The image is unusual."]
    return [hint.evidence for hint in main_hints(result) if not hint.expected]


def repeat_reason(result: Result) -> RepeatReason | None:
    """What its first fault is called in a programme's records."""
    if not (found := faults(result)):
        return None
    sharpness = result.checks.get("sharpness")
    if sharpness and sharpness.evidence == found[0].evidence:
        return "motion"
    return _REASONS.get(found[0].category, "artefact")


def _unmet_evidence(result: Result) -> set[str]:
    return {check.evidence for check in result.checks.values() if check.met is False}
