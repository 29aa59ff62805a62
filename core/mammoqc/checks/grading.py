"""Running the checks of one image, and the hints that an inadequate grade gives."""

from collections.abc import Mapping

from mammoqc.checks.base import MeasuredImage
from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc.checks.rules import Rules
from mammoqc.mammogram import Box
from mammoqc.result import Attribute, Category, Check, Grade, Hint

_CATEGORIES: dict[Attribute, Category] = {
    "positioning": "improper_placement",
    "exposure_level": "incorrect_exposure",
    "contrast": "incorrect_exposure",
    "noise": "incorrect_exposure",
    "dose": "incorrect_exposure",
}
# Below a sure implant or paddle, which also upsets the checks and is then the better explanation.
_CONFIDENCE = 0.9


def check_image(image: MeasuredImage, rules: Rules) -> dict[str, Check]:
    checks = {}
    for name, check in IMAGE_CHECKS.items():
        if check.applies(image):
            met, evidence, box = check.answer(image, rules.limits_of(name))
            checks[name] = Check(attribute=check.attribute, met=met, evidence=evidence, box=box)
    return checks


def grade_image(checks: Mapping[str, Check], rules: Rules) -> Grade | None:
    """None if nothing is unmet and none of the rule's positioning checks could be told."""
    grade = rules.grade(checks)
    graded = [check for name, check in checks.items() if name in rules.grade.names]
    told = any(check.attribute == "positioning" and check.met is not None for check in graded)
    return grade if told or grade != "perfect" else None


def inadequate_hints(checks: Mapping[str, Check], rules: Rules, box: Box | None) -> list[Hint]:
    """One hint for each category of fault that makes the image inadequate."""
    hints: dict[Category, Hint] = {}
    for name in rules.grade.inadequate:
        if (check := checks.get(name)) and check.met is False:
            category = _CATEGORIES.get(check.attribute, "improper_radiography")
            hint = Hint(
                category=category,
                confidence=_CONFIDENCE,
                evidence=check.evidence,
                box=check.box or box,
            )
            hints.setdefault(category, hint)
    return list(hints.values())
