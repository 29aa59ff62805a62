"""A reviewer's assessment of the checks and the grade. She agrees with all that she leaves."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Self

import sqlalchemy as sa
from pydantic import BaseModel, Field, StrictBool, StringConstraints

from mammoqc.checks.grading import grade_image
from mammoqc.checks.rules import Rules
from mammoqc.result import Check, Grade
from mammoqc_service.quality.kinds import Subject
from mammoqc_service.quality.tables import assessments
from mammoqc_service.store.database import Transaction

Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")
]


class Outdated(Exception):
    """What the reviewer saw no longer stands."""


class NoSuchCheck(Exception):
    """A correction names a check that the image or study does not have."""


class Answers(BaseModel):
    checks: dict[str, bool | None] = Field(description="Whether each is met")
    grade: Grade | None = None

    @classmethod
    def of(cls, checks: Mapping[str, Check], grade: Grade | None = None) -> Self:
        return cls(checks={name: check.met for name, check in checks.items()}, grade=grade)


class Correction(BaseModel, extra="forbid"):
    """An empty one agrees with every check, and with the grade."""

    checks: dict[str, StrictBool] = Field({}, description="Those that are overruled: is each met?")
    grade: Grade | None = Field(None, description="Without one, the grade follows the checks")
    note: Note | None = None
    replaces: int | None = Field(
        None, description="The `number` of the latest assessment that the caller saw, or 0"
    )
    shown: Answers | None = Field(None, description="The service's answers that the caller saw")


class Assessment(BaseModel):
    number: int
    reviewer: str
    assessed_at: datetime
    shown: Answers = Field(description="What the service said at that time")
    answers: Answers | None = Field(description="The reviewer's. Null withdraws those before.")
    grade_given: bool = Field(description="She chose the grade, and did not leave it to the checks")
    note: str | None

    @property
    def overruled(self) -> list[str]:
        """The checks, and "grade", on which the reviewer differs."""
        given, shown = self.answers or self.shown, self.shown
        checks = [name for name, met in given.checks.items() if met != shown.checks[name]]
        return checks if given.grade == shown.grade else [*checks, "grade"]


class Assessable(BaseModel):
    checks: dict[str, Check] = Field(description="As the service found them")
    grade: Grade | None = None
    assessment: Assessment | None = Field(description="The latest")
    standing: Answers = Field(description="What the figures count")


class _Row(Assessment):
    image: int
    subject: Subject


class Latest:
    """The latest assessments of one study's images, and of the study's own checks."""

    def __init__(self, tx: Transaction, seqs: Sequence[int]) -> None:
        query = sa.select(assessments).where(assessments.c.image.in_(seqs))
        rows = tx.rows(_Row, query.order_by(assessments.c.number))
        self.images = {row.image: row for row in rows if row.subject == "image"}
        self.study = next((row for row in reversed(rows) if row.subject == "study"), None)


def standing(own: Answers, assessment: Assessment | None) -> Answers:
    """The reviewer's answers over the service's. They outlast a rescoring."""
    if not (given := assessment and assessment.answers):
        return own
    told = {name: met for name, met in given.checks.items() if met is not None}
    checks = {name: told.get(name, met) for name, met in own.checks.items()}
    return Answers(checks=checks, grade=given.grade or own.grade)


def give(
    tx: Transaction,
    seq: int,
    subject: Subject,
    before: Assessable,
    reviewer: str,
    correction: Correction,
    rules: Rules,
) -> None:
    """The same person's same assessment again changes nothing, so a request can be repeated."""
    if not correction.checks.keys() <= before.checks.keys():
        raise NoSuchCheck
    checks, grade = dict(before.checks), before.grade
    for name, met in correction.checks.items():
        checks[name] = checks[name].model_copy(update={"met": met})
    if subject == "image" and any(checks.get(n) != before.checks.get(n) for n in rules.grade.names):
        grade = grade_image(checks, rules)
    said = {
        "reviewer": reviewer,
        "shown": (shown := Answers.of(before.checks, before.grade)),
        "answers": Answers.of(checks, correction.grade or grade),
        "grade_given": correction.grade is not None,
        "note": correction.note or None,
    }
    if (latest := before.assessment) and all(getattr(latest, k) == v for k, v in said.items()):
        return
    if correction.shown not in (None, shown):
        raise Outdated
    _append(tx, seq, subject, latest, correction.replaces, said)


def withdraw(
    tx: Transaction,
    seq: int,
    subject: Subject,
    before: Assessable,
    reviewer: str,
    replaces: int | None,
) -> None:
    if (latest := before.assessment) and latest.answers:
        said = dict(latest) | {"reviewer": reviewer, "answers": None, "note": None}
        _append(tx, seq, subject, latest, replaces, said)


def _append(
    tx: Transaction,
    seq: int,
    subject: Subject,
    latest: Assessment | None,
    replaces: int | None,
    said: Mapping[str, object],
) -> None:
    number = latest.number if latest else 0
    if replaces not in (None, number):
        raise Outdated
    new = Assessment.model_validate({**said, "number": number + 1, "assessed_at": tx.now})
    tx.run(sa.insert(assessments), {"image": seq, "subject": subject, **new.model_dump()})
