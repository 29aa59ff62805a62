"""A study as a reviewer sees it where she overrules its checks and grades."""

from datetime import date

import sqlalchemy as sa
from pydantic import Field

from mammoqc.advice.base import Advice
from mammoqc.checks.rules import Rules
from mammoqc.mammogram import Point
from mammoqc.result import Landmarks
from mammoqc_service.quality import assessments, measures, people
from mammoqc_service.quality.assessments import Answers, Assessable
from mammoqc_service.quality.entries import day_of
from mammoqc_service.store import operators
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import UNKNOWN
from mammoqc_service.store.schema import previews
from mammoqc_service.studies.members import members_of
from mammoqc_service.studies.progress import progress_of


class ExaminedImage(Assessable):
    id: str
    day: date
    operator: str | None = Field(description="Null without the scope `review`, `people` or `own`")
    site: str | None
    device: str | None
    laterality: str | None
    view: str | None
    variant: str | None
    repeated: bool
    landmarks: Landmarks | None
    size: tuple[int, int] | None = Field(description="Columns and rows. Null without a preview.")
    nipple_line: tuple[Point, Point] | None = Field(description="Its ends. Null without a preview.")


class ExaminedStudy(Assessable):
    study_instance_uid: str
    accession_number: str | None = Field(None, description="Shown only with the scope `review`")
    advice: Advice
    images: list[ExaminedImage] = Field(description="Those that were scored")
    titles: dict[str, str] = Field(description="Of the checks")
    graded_checks: list[str] = Field(description="Those that count in a grade")


def examine(tx: Transaction, uid: str, rules: Rules) -> ExaminedStudy:
    progress = progress_of(tx, uid, rules)
    results = {result.id: result for result in progress.results}
    members = members_of(tx, uid)
    seqs = [row.seq for row in members]
    latest, spelt = assessments.Latest(tx, seqs), operators.names_of(tx, seqs)
    pictured = sa.select(*previews.c["image", "columns", "rows", "nipple_line"])
    frames = {row.image: row for row in tx.run(pictured.where(previews.c.image.in_(seqs)))}
    names, images = people.names(tx), []
    for row in members:
        if (result := results.get(row.id)) and result.status == "scored":
            own, assessment = Answers.of(result.checks, result.grade), latest.images.get(row.seq)
            frame = frames.get(row.seq)
            images.append(
                ExaminedImage(
                    **dict(result),
                    day=day_of(row, result),
                    operator=names[spelt.get(row.seq, UNKNOWN)],
                    repeated=any(repeat.image == row.id for repeat in progress.repeats),
                    size=(frame.columns, frame.rows) if frame else None,
                    nipple_line=frame.nipple_line if frame else None,
                    assessment=assessment,
                    standing=assessments.standing(own, assessment),
                )
            )
    checks = {*progress.checks, *(name for image in images for name in image.checks)}
    return ExaminedStudy(
        study_instance_uid=uid,
        advice=progress.advice,
        images=images,
        checks=progress.checks,
        assessment=latest.study,
        standing=assessments.standing(Answers.of(progress.checks), latest.study),
        titles={name: measures.check_title(name) for name in sorted(checks)},
        graded_checks=rules.grade.names,
    )
