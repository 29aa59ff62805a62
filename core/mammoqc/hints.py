"""Choosing which of the detectors' hints a result shows."""

from mammoqc.detectors.base import Measurement
from mammoqc.preprocessing import Case
from mammoqc.result import Category, Hint


def choose_hints(
    case: Case, measured: dict[str, Measurement], scores: dict[str, float], threshold: float
) -> list[Hint]:
    """The hints of the detectors that fired: best first, one a category, in stored pixels."""
    fired = min(threshold, max(scores.values()))  # if none did alone, the one that came nearest
    offered = [
        hint for name, score in scores.items() if score >= fired for hint in measured[name].hints
    ]
    best: dict[Category, Hint] = {}
    for hint in sorted(offered, key=lambda hint: -hint.confidence):
        best.setdefault(hint.category, hint)
    if len(best) > 1:
        best.pop("other", None)
    return [_on_stored_image(hint, case) for hint in best.values()]


def _on_stored_image(hint: Hint, case: Case) -> Hint:
    box = hint.box and case.mammogram.pose.stored_box(hint.box, case.breast.shape)
    return hint.model_copy(update={"box": box})
