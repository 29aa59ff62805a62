"""How well results agree with marks: the landmarks' errors, and each check's kappa."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mammoqc.checks.pairs import difference
from mammoqc.checks.rules import Rules
from mammoqc.checks.studies import check_study
from mammoqc.result import Check, Landmarks, Result

STUDY_CHECKS_FROM_POINTS = ("pnl_match", "symmetry")
Answers = tuple[bool, bool | None]  # as marked, and as found


@dataclass(frozen=True)
class Pair:
    """One image, as it was marked and as it was found."""

    marked: Result
    found: Result
    view: str | None  # the true one
    marked_landmarks: frozenset[str]  # those that were looked for, be they there or not
    pixel_mm: tuple[float, float]  # a stored pixel's width and height

    def error(self, landmark: str) -> float | None:
        """In millimetres, or for an MLO's muscle in degrees. None unless both have it."""
        one, other = (
            getattr(r.landmarks or Landmarks(), landmark) for r in (self.marked, self.found)
        )
        if one is None or other is None:
            return None
        first, second = np.multiply(one, self.pixel_mm), np.multiply(other, self.pixel_mm)
        if landmark != "pectoral_line":
            return math.dist(first, second)
        if self.view == "CC":  # both lines run along the chest wall
            dx, dy = first[1] - first[0]
            return float(abs((second[0] - first[0]) @ (dy, -dx)) / math.hypot(dx, dy))
        turn = math.atan2(*(first[1] - first[0])) - math.atan2(*(second[1] - second[0]))
        return abs((math.degrees(turn) + 90) % 180 - 90)


def agreement(pairs: Sequence[Pair], rules: Rules) -> dict[str, Any]:
    oblique = [pair for pair in pairs if pair.view == "MLO"]
    from_above = [pair for pair in pairs if pair.view == "CC"]
    answers = defaultdict(list)
    for name, both in _answers(pairs, rules):
        answers[name].append(both)
    return {
        "images": len(pairs),
        "view_agreement": _mean([_seen(pair.found) == pair.view for pair in oblique + from_above]),
        "pnl_error_mm": _mean(
            [
                abs(gap)
                for p in pairs
                if (gap := difference(p.marked, p.found, "pnl_mm")) is not None
            ]
        ),
        "landmarks": {
            "nipple": _landmark(pairs, "nipple", "mm"),
            "nipple_on_mlo": _landmark(oblique, "nipple", "mm"),
            "nipple_on_cc": _landmark(from_above, "nipple", "mm"),
            "pectoral_line": _landmark(oblique, "pectoral_line", "deg"),
            "muscle_on_cc": _landmark(from_above, "pectoral_line", "mm"),
            "inframammary_fold": _landmark(oblique, "inframammary_fold", "mm"),
        },
        "checks": {name: _check(both) for name, both in sorted(answers.items())},
    }


def kappa(answers: Sequence[tuple[bool, bool]]) -> float | None:
    """Cohen's. None where chance alone would agree on all, as when no image misses the check."""
    if not answers:
        return None
    first, second = np.array(answers).T
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return None if chance == 1 else float((np.mean(first == second) - chance) / (1 - chance))


def _mean(values: Sequence[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _seen(result: Result) -> str | None:
    oblique = result.measurements.get("oblique_probability")
    return None if oblique is None else "MLO" if oblique > 0.5 else "CC"


def _landmark(pairs: Sequence[Pair], name: str, unit: str) -> dict[str, Any]:
    looked_for = [pair for pair in pairs if name in pair.marked_landmarks]
    errors = [error for pair in looked_for if (error := pair.error(name)) is not None]
    marked, found = (
        sum(getattr(result.landmarks or Landmarks(), name) is not None for result in results)
        for results in ([p.marked for p in looked_for], [p.found for p in looked_for])
    )
    return {
        "marked": marked,
        "found": len(errors),
        "marked_absent": len(looked_for) - marked,
        "found_though_absent": found - len(errors),
        "unit": unit,
        "mean_error": _mean(errors),
        "median_error": float(np.median(errors)) if errors else None,
    }


def _answers(pairs: Sequence[Pair], rules: Rules) -> Iterator[tuple[str, Answers]]:
    studies = defaultdict(list)
    for pair in pairs:
        yield from _both(pair.marked.checks, pair.found.checks, pair.marked.checks)
        if pair.marked.study_instance_uid:
            studies[pair.marked.study_instance_uid].append(pair)
    for study in studies.values():
        marked = check_study((pair.marked for pair in study), rules)
        found = check_study((pair.found for pair in study), rules)
        yield from _both(marked.checks, found.checks, STUDY_CHECKS_FROM_POINTS)


def _both(
    marked: Mapping[str, Check], found: Mapping[str, Check], names: Iterable[str]
) -> Iterator[tuple[str, Answers]]:
    for name in names:
        if name in marked and (met := marked[name].met) is not None:
            yield name, (met, found[name].met if name in found else None)


def _check(answers: Sequence[Answers]) -> dict[str, Any]:
    told = [(marked, found) for marked, found in answers if found is not None]
    return {
        "marked": len(answers),
        "untold": len(answers) - len(told),
        "unmet_as_marked": sum(not marked for marked, _ in answers),
        "unmet_as_found": sum(not found for _, found in told),
        "agreement": sum(marked == found for marked, found in told) / len(answers),
        "kappa": kappa(told),
    }
