"""Running the checks of one image, and the hints that an inadequate grade gives."""

from collections.abc import Mapping

from mammoqc.checks.base import Answer, MeasuredImage
from mammoqc.checks.confidence import DECISIVE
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


def answer_checks(image: MeasuredImage, rules: Rules) -> dict[str, Answer]:
    return {
        name: check.answer(image, rules.limits_of(name))
        for name, check in IMAGE_CHECKS.items()
        if check.applies(image)
    }


def as_checks(answers: Mapping[str, Answer]) -> dict[str, Check]:
    return {
        name: Check(attribute=IMAGE_CHECKS[name].attribute, met=met, evidence=evidence, box=box)
        for name, (met, evidence, box, _) in answers.items()
    }


def check_image(image: MeasuredImage, rules: Rules) -> dict[str, Check]:
    return as_checks(answer_checks(image, rules))


def grade_image(checks: Mapping[str, Check], rules: Rules) -> Grade | None:
    """None if nothing is unmet and none of the rule's positioning checks could be told."""
    grade = rules.grade(checks)
    graded = [check for name, check in checks.items() if name in rules.grade.names]
    told = any(check.attribute == "positioning" and check.met is not None for check in graded)
    return grade if told or grade != "perfect" else None


def faults(answers: Mapping[str, Answer], rules: Rules) -> tuple[dict[str, Answer], bool]:
    """The answers that make an image inadequate, and whether they spoil the whole picture.

    Those that do so stand alone, since every other check is then misled.
    """
    names = [name for name in rules.grade.inadequate if name in answers]
    unmet = {name: answers[name] for name in names if answers[name].met is False}
    spoiling = {
        name: answer
        for name, answer in unmet.items()
        if IMAGE_CHECKS[name].spoils_picture and answer.confidence >= DECISIVE
    }
    return spoiling or unmet, bool(spoiling)


def hints_of(faults: Mapping[str, Answer], box: Box | None) -> list[Hint]:
    """One for each category, best first. Of a category's checks the first in the rules speaks."""
    hints: dict[Category, Hint] = {}
    for name, answer in faults.items():
        category = _CATEGORIES.get(IMAGE_CHECKS[name].attribute, "improper_radiography")
        hint = Hint(
            category=category, confidence=0, evidence=answer.evidence, box=answer.box or box
        )
        hint = hints.get(category, hint)
        confidence = max(hint.confidence, answer.confidence)
        hints[category] = hint.model_copy(update={"confidence": confidence})
    return sorted(hints.values(), key=lambda hint: -hint.confidence)
