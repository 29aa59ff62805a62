"""The checks and grade of a study, from its images' results."""

from collections.abc import Iterable
from typing import get_args

from pydantic import BaseModel, Field

from mammoqc.checks.registry import STUDY_CHECKS
from mammoqc.checks.rules import Rules
from mammoqc.result import Check, Grade, Result

BEST_FIRST: tuple[Grade | None, ...] = (*get_args(Grade), None)
# Only a view of the whole breast has this check, so it tells such a view from a partial one.
_OF_WHOLE_VIEWS = "breast_in_field"


class StudyQuality(BaseModel, frozen=True):
    checks: dict[str, Check] = Field({}, description="Those for which the study has the views")
    grade: Grade | None = Field(
        None, description="The worst of its checks and of each view's best image"
    )


def check_study(results: Iterable[Result], rules: Rules) -> StudyQuality:
    """Give the results in the order of their arrival: of equally good repeats, the last counts."""
    views: dict[str, Result] = {}
    unnamed = []
    for result in results:
        if _OF_WHOLE_VIEWS not in result.checks or result.view not in (None, "CC", "MLO"):
            continue
        if not (result.laterality and result.view):
            unnamed.append(result)
            continue
        name = result.laterality + result.view
        views[name] = min(result, views.get(name, result), key=lambda r: BEST_FIRST.index(r.grade))

    checks = {}
    for name, check in STUDY_CHECKS.items():
        if answer := check.answer(views, rules.limits_of(name)):
            checks[name] = Check(
                attribute=check.attribute, met=answer.met, evidence=answer.evidence
            )
    grades = [result.grade for result in (*views.values(), *unnamed) if result.grade]
    grade = max(*grades, rules.grade(checks), key=BEST_FIRST.index) if grades else None
    return StudyQuality(checks=checks, grade=grade)
