"""The checks and grade of a study, from its images' results."""

from collections.abc import Iterable
from datetime import UTC
from typing import get_args

from pydantic import BaseModel, Field

from mammoqc.checks.base import Views
from mammoqc.checks.pairs import is_mislabelled, view_name
from mammoqc.checks.registry import STUDY_CHECKS
from mammoqc.checks.rules import Rules
from mammoqc.result import Check, Grade, Result

BEST_FIRST: tuple[Grade | None, ...] = (*get_args(Grade), None)
STANDARD_VIEWS = ("RCC", "LCC", "RMLO", "LMLO")


class StudyQuality(BaseModel, frozen=True):
    checks: dict[str, Check] = Field({}, description="Those for which the study has the views")
    grade: Grade | None = Field(
        None, description="The worst of its checks and of each view's best image"
    )


def check_study(results: Iterable[Result], rules: Rules) -> StudyQuality:
    """The order of the results does not matter."""
    scored = sorted((result for result in results if result.checks), key=_preference)
    best: dict[tuple[str, str | None], Result] = {}
    for result in scored:
        if name := view_name(result):
            best.setdefault((name, result.variant), result)
    # A synthetic image stands in for its view only where there is no conventional one.
    for name in [name for name, variant in best if variant == "synthetic"]:
        best.setdefault((name, None), best.pop((name, "synthetic")))
    views = Views(
        {name: best[name, None] for name in STANDARD_VIEWS if (name, None) in best}, scored
    )

    checks = {}
    for name, check in STUDY_CHECKS.items():
        if answer := check.answer(views, rules.limits_of(name)):
            checks[name] = Check(
                attribute=check.attribute, met=answer.met, evidence=answer.evidence
            )
    counted = [*best.values(), *(result for result in scored if not view_name(result))]
    grades = [result.grade for result in counted if result.grade]
    if (own := rules.grade(checks)) != "perfect":
        grades.append(own)
    return StudyQuality(checks=checks, grade=max(grades, key=BEST_FIRST.index, default=None))


def _preference(result: Result) -> tuple[bool, int, float, str]:
    """Rightly labelled images first, then the best, then the latest."""
    taken = result.acquisition and result.acquisition.acquired_at
    return (
        is_mislabelled(result),
        BEST_FIRST.index(result.grade),
        -taken.replace(tzinfo=UTC).timestamp() if taken else 0,
        result.pixel_digest or "",
    )
