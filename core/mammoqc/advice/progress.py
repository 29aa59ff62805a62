"""How far a study has come: the state of each view, and the advice that follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mammoqc.advice import flags
from mammoqc.advice.base import (
    UNKNOWN_VIEW,
    Action,
    Advice,
    Decisions,
    NoRepeatReason,
    NotRepeated,
    Repeat,
    ViewAdvice,
)
from mammoqc.advice.completeness import absent_views, may_be_unlabelled
from mammoqc.advice.takes import Take, ViewTakes, takes_by_view
from mammoqc.checks.rules import Rules
from mammoqc.checks.studies import STANDARD_VIEWS, StudyQuality, check_study
from mammoqc.mammogram import Variant
from mammoqc.result import Check, Grade, Outcome, Result

State = Literal["repeat", "missing", "waiting", "look", "good"]

_ACTIONS: dict[State, Action] = {  # the most urgent first
    "repeat": "repeat",
    "missing": "incomplete",
    "waiting": "incomplete",
    "look": "look",
}
_NO_REPEAT: dict[NoRepeatReason, str] = {
    "not_tolerated": "she could not tolerate it",
    "anatomical": "there is an anatomical reason",
    "declined": "she declined",
    "judged_adequate": "the radiographer judged the study adequate",
    "other": "the radiographer had another reason",
}
_ORDER = [*STANDARD_VIEWS, *(f"{name}ID" for name in STANDARD_VIEWS)]


class AdvisedStudy(StudyQuality, frozen=True):
    advice: Advice


@dataclass(frozen=True)
class ViewProgress:
    name: str
    state: State
    reasons: list[str] = field(default_factory=list)
    take: Take | None = None  # the one that the state is about
    variant: Variant | None = None
    no_repeat_reason: NoRepeatReason | None = None


@dataclass(frozen=True)
class StudyProgress:
    results: Sequence[Result]
    takes: list[Take]
    views: list[ViewProgress]
    missing: list[str]  # also those for which a reason was given
    repeats: list[Repeat]
    checks: dict[str, Check]
    grade: Grade | None
    advice: Advice

    @property
    def is_mammography(self) -> bool:
        return bool(self.takes)

    @property
    def outcome(self) -> Outcome:
        if any(take.flag_stands for take in self.takes):
            return "flag"
        statuses = {take.result.status for take in self.takes} - {"skipped"}
        return "pass" if statuses == {"scored"} else "unjudged"

    @property
    def not_repeated(self) -> list[NotRepeated]:
        return [
            NotRepeated(
                view=view.name, image=view.take.result.id if view.take else None, reason=why
            )
            for view in self.views
            if (why := view.no_repeat_reason)
        ]

    def summary(self) -> AdvisedStudy:
        return AdvisedStudy(checks=self.checks, grade=self.grade, advice=self.advice)


def study_progress(
    results: Iterable[Result],
    rules: Rules,
    decisions: Decisions | None = None,
    *,
    in_order: bool = False,
) -> StudyProgress:
    """With `in_order`, the order of the results stands in for times that the headers lack."""
    results, decisions = list(results), decisions or Decisions()
    taken = takes_by_view(results, decisions.dismissed, in_order=in_order)
    taken.sort(key=lambda view: (_place(view.name), view.variant or ""))
    takes = [take for view in taken for take in view.takes]

    absent = absent_views(taken, rules.study)
    missing = [name for name in absent if not may_be_unlabelled(name, taken)]
    views = [_taken_view(view, decisions) for view in taken]
    views += [_absent_view(name, decisions, surely=name in missing) for name in absent]
    views.sort(key=lambda view: _place(view.name))

    quality = check_study((take.result for take in takes if not take.mended), rules)
    return StudyProgress(
        results=results,
        takes=takes,
        views=views,
        missing=missing,
        repeats=[_repeat(v.name, t, decisions) for v in taken for t in v.takes if t.repeated],
        checks=quality.checks,
        grade=quality.grade,
        advice=_advise([*views, *_failed_study_checks(quality, rules)]),
    )


def _taken_view(view: ViewTakes, decisions: Decisions) -> ViewProgress:
    def found(
        state: State, take: Take, *reasons: str, why: NoRepeatReason | None = None
    ) -> ViewProgress:
        return ViewProgress(view.name, state, [*dict.fromkeys(reasons)], take, view.variant, why)

    by_status = {take.result.status: take for take in view.takes}  # the latest of each
    if waiting := by_status.get("queued"):
        return found("waiting", waiting, "An image is still being scored.")

    standing = [take for take in view.takes if take.result.status == "scored" and not take.mended]
    standing.sort(key=lambda take: not take.synthetic)
    if faulty := [take for take in standing if take.faults]:
        last = faulty[-1]
        faults = [hint.evidence for hint in last.faults]
        if why := decisions.no_repeat_reasons.get(last.result.id):
            return found("look", last, *faults, f"Not repeated: {_NO_REPEAT[why]}.", why=why)
        if any(t.good and t.synthetic <= last.synthetic for t in standing) and (
            view.variant not in ("partial_view", "supplementary_view")
        ):
            return found("look", last, *faults, "Another image of this view has no fault.")
        return found("repeat", last, *faults)

    if failed := by_status.get("failed"):
        return found("look", failed, f"An image was not judged. {failed.result.reason}")
    if not standing:
        return found("look", view.takes[-1], "There is only tomosynthesis, which is not judged.")
    for take in reversed(standing):
        if take.flag_stands and (reasons := flags.reasons_to_look(take.result)):
            return found("look", take, *reasons)
    return found("good", standing[-1])


def _absent_view(name: str, decisions: Decisions, *, surely: bool) -> ViewProgress:
    if not surely:
        return ViewProgress(name, "look", ["An image without a side or view may be this one."])
    if why := decisions.missing_reasons.get(name):
        return ViewProgress(name, "look", [f"Not taken: {_NO_REPEAT[why]}."], no_repeat_reason=why)
    displaced = "There is an implant, and the view with the implant displaced is missing."
    return ViewProgress(
        name, "missing", [displaced if name.endswith("ID") else "The view is missing."]
    )


def _failed_study_checks(quality: StudyQuality, rules: Rules) -> list[ViewProgress]:
    """A site can make a check of the whole study inadequate. It blames no single view."""
    checks = [check for name, check in quality.checks.items() if name in rules.grade.inadequate]
    reasons = [check.evidence for check in checks if check.met is False]
    return [ViewProgress(UNKNOWN_VIEW, "look", reasons)] if reasons else []


def _advise(views: Sequence[ViewProgress]) -> Advice:
    for action in _ACTIONS.values():
        if about := [view for view in views if _ACTIONS.get(view.state) == action]:
            advice = [ViewAdvice(view=view.name, reasons=view.reasons) for view in about]
            return Advice(action=action, views=advice)
    return Advice(action="accept", views=[])


def _repeat(view: str, take: Take, decisions: Decisions) -> Repeat:
    stated = decisions.repeat_reasons.get(take.result.id)
    found = flags.repeat_reason(take.result) if take.faults else None
    return Repeat(view=view, image=take.result.id, reason=stated or found, stated=bool(stated))


def _place(name: str) -> tuple[int, str]:
    return _ORDER.index(name) if name in _ORDER else len(_ORDER), name
