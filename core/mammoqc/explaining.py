"""Saying why an image is flagged: its hints and its heat map."""

from collections.abc import Mapping

import numpy as np

from mammoqc.arrays import Gray
from mammoqc.calibration.scoring import Calibration
from mammoqc.detectors.base import HEAT_SHRINK, Measurement
from mammoqc.imaging.legibility import why_illegible
from mammoqc.imaging.preprocessing import Case, bounds_or_all, resize, shrunk
from mammoqc.mammogram import Header
from mammoqc.result import Category, Hint

Measured = Mapping[str, Measurement]
Scores = Mapping[str, float]

LEAST_SAY = 1.0  # the score that a detector needs to offer hints beside a stronger one
SURE = 0.8
ILLEGIBLE_CONFIDENCE = 0.97


def choose_hints(
    case: Case, measured: Measured, scores: Scores, calibration: Calibration
) -> list[Hint]:
    """The hints of the detectors behind a flag: best first, one a category, in stored pixels."""
    if evidence := why_illegible(case):
        illegible = Hint(
            category="incorrect_exposure",
            confidence=ILLEGIBLE_CONFIDENCE,
            evidence=evidence,
            box=bounds_or_all(case.breast),
        )
        return [_on_stored_image(illegible, case)]

    reasons = calibration.reasons(scores)
    least = min(LEAST_SAY, max((scores[name] for name in reasons), default=0))
    offered = [hint for name in reasons if scores[name] >= least for hint in measured[name].hints]
    if all(hint.category == "other" for hint in offered):
        # A detector that is short of a flag by itself may still know what this is.
        doubt = max((hint.confidence for hint in offered), default=0)
        near = [name for name in calibration.fusion.names if scores.get(name, 0) >= LEAST_SAY]
        offered += [h for name in near for h in measured[name].hints if h.confidence > doubt]
    best: dict[Category, Hint] = {}
    for hint in sorted(offered, key=lambda hint: -hint.confidence):
        # "other" is for the unrecognised, so it follows a named hint only if it is sure.
        if hint.category != "other" or not best or hint.confidence >= SURE:
            best.setdefault(hint.category, hint)
    return [_on_stored_image(hint, case) for hint in best.values()]


def merge_hints(of_detectors: list[Hint], of_checks: list[Hint]) -> list[Hint]:
    """Best first. Within a category the check's hint stands, since it says what to do."""
    by_category = {hint.category: hint for hint in of_detectors}
    for hint in of_checks:
        confidence = max(hint.confidence, by_category.get(hint.category, hint).confidence)
        by_category[hint.category] = hint.model_copy(update={"confidence": confidence})
    return sorted(by_category.values(), key=lambda hint: -hint.confidence)


def shows_implant(hints: list[Hint]) -> bool:
    return any(hint.category == "implant" and hint.confidence >= SURE for hint in hints)


def may_show_implant(measured: Measured, chosen: list[Hint]) -> bool:
    """Also an unsure sliver, if the image is flagged for it. The checks must not ask for more."""
    offered = [hint for one in measured.values() for hint in one.hints]
    return shows_implant(offered) or any(hint.category == "implant" for hint in chosen[:1])


def mark_expected(header: Header, hints: list[Hint]) -> list[Hint]:
    """An implant is expected if the header declares it, or a view that displaces it."""
    stated = header.implant_declared
    declared = header.implant_displaced if stated is None else stated
    return [h.model_copy(update={"expected": declared and h.category == "implant"}) for h in hints]


def contradictions(header: Header, hints: list[Hint]) -> list[str]:
    if shows_implant(hints) and header.implant_declared is False:
        return ["The header says that there is no implant, but the pixels show one."]
    return []


def heat_map(case: Case, measured: Measured, scores: Scores, calibration: Calibration) -> Gray:
    """The detectors' maps laid over each other, each dimmed by how far it is from a flag."""
    shape = shrunk(case.breast.shape, HEAT_SHRINK)
    total = np.zeros(shape, np.float32)
    for name in calibration.fusion.names:
        if name in scores and (heat := measured[name].heat) is not None:
            share = min(calibration.combine({name: scores[name]}) / calibration.threshold, 1)
            total = np.maximum(total, resize(heat, shape) * share**2)
    return case.mammogram.pose.undo((255 * np.clip(total, 0, 1)).astype(np.uint8))


def reconstruction(case: Case, measured: Measured) -> Gray | None:
    """What the autoencoder made of the breast, over the whole frame as it is stored."""
    expected = next((m.expected for m in measured.values() if m.expected is not None), None)
    return None if expected is None else case.mammogram.pose.undo(expected)


def _on_stored_image(hint: Hint, case: Case) -> Hint:
    box = hint.box and case.mammogram.pose.stored_box(hint.box, case.breast.shape)
    return hint.model_copy(update={"box": box})
