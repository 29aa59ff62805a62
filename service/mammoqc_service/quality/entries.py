"""What a study and each of its images add to the figures."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa

from mammoqc.advice.progress import StudyProgress
from mammoqc.checks.rules import Rules
from mammoqc.measurements.dose import OF_A_SWEEP, exposures
from mammoqc.result import Result
from mammoqc_service.quality import assessments, measures, periods, totals
from mammoqc_service.quality.assessments import Answers, Assessment
from mammoqc_service.quality.kinds import Subject
from mammoqc_service.quality.tables import sampled
from mammoqc_service.quality.totals import Cell, Counts
from mammoqc_service.review import ledger
from mammoqc_service.store import operators
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import UNKNOWN
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.studies import state
from mammoqc_service.studies.members import Member, members_of
from mammoqc_service.studies.progress import progress_of


class Entry(NamedTuple):
    image: int
    subject: Subject
    day: date
    cell: Cell
    counts: Counts


def entries_of(tx: Transaction, uid: str, rules: Rules) -> list[Entry]:
    progress = progress_of(tx, uid, rules)
    by_id = {result.id: result for result in progress.results}
    rows = [row for row in members_of(tx, uid) if row.id in by_id]
    results = {row.seq: by_id[row.id] for row in rows}
    names, latest = operators.names_of(tx, list(results)), assessments.Latest(tx, list(results))
    # Of the objects that store one exposure, a scored one carries its dose.
    scored_first = sorted(results.values(), key=lambda result: result.status != "scored")
    exposed = {result.id for result in exposures(scored_first)}
    repeats = {repeat.image: repeat.reason or measures.UNSTATED for repeat in progress.repeats}

    found = []
    for row in rows:
        result, parts = results[row.seq], []
        if result.status == "scored":
            keys = [*_of_image(result, latest.images.get(row.seq)), *_of_verdict(tx, row)]
            keys += ["repeated", f"repeated:{repeats[row.id]}"] if row.id in repeats else []
            parts += [dict.fromkeys(keys, 1), _pressure(result)]
        if row.id in exposed:
            parts.append(_dose(result))
        values = names.get(row.seq), row.site, row.device, row.view
        cell = Cell(*(value or UNKNOWN for value in values))
        found.append(Entry(row.seq, "image", day_of(row, result), cell, totals.total_of(parts)))

    if found and progress.is_mammography and _has_ended(tx, uid, rows):
        scored = [entry for entry in found if "images" in entry.counts]
        first = (scored or found)[0]
        keys = [*_of_study(progress, latest.study), *_of_sample(tx, scored)]
        cell = first.cell._replace(view="")
        found.append(Entry(first.image, "study", first.day, cell, dict.fromkeys(keys, 1)))
    return [entry for entry in found if entry.counts]


def day_of(row: ImageRow, result: Result) -> date:
    """By the device's own clock, or the day of arrival if it names none that can be true."""
    arrived = row.received_at.date()
    taken = result.acquisition and result.acquisition.acquired_at
    plausible = taken and periods.EARLIEST <= taken.date() <= arrived + periods.DAY
    return taken.date() if taken and plausible else arrived


def _has_ended(tx: Transaction, uid: str, members: Sequence[Member]) -> bool:
    """A study that is still being taken would count as incomplete."""
    if study := state.find(tx, uid):
        return study.revision > 0 or study.quiet_since is None
    return not any(member.pending for member in members)  # no result has opened it


def _of_image(result: Result, assessment: Assessment | None) -> Iterator[str]:
    answers = assessments.standing(Answers.of(result.checks, result.grade), assessment)
    yield "images"
    yield from ("graded", f"grade:{answers.grade}") if answers.grade else ("grade:none",)
    yield from _of_checks(answers, assessment)


def _of_study(progress: StudyProgress, assessment: Assessment | None) -> Iterator[str]:
    yield from ("studies", f"advice:{progress.advice.action}")
    yield from _of_checks(assessments.standing(Answers.of(progress.checks), assessment), assessment)
    yield from (f"not_repeated:{view.reason}" for view in progress.not_repeated)
    if progress.missing:
        yield "incomplete"
    if progress.repeats:
        yield "with_repeat"


def _of_checks(answers: Answers, assessment: Assessment | None) -> Iterator[str]:
    for name, met in answers.checks.items():
        if met is not None:
            yield f"told:{name}"
        if met is False:
            yield f"unmet:{name}"
    if not (assessment and assessment.answers):
        return
    yield "assessed"
    shown, overruled = assessment.shown, assessment.overruled
    for name, answer in (*shown.checks.items(), ("grade", shown.grade)):
        outcomes = ("assessed",) if name in overruled else ("assessed", "agreed")
        if answer is not None:
            yield from (f"{outcome}:{name}" for outcome in outcomes)
        if answer is False:
            yield from (f"{outcome}_unmet:{name}" for outcome in outcomes)


def _of_verdict(tx: Transaction, row: ImageRow) -> Iterator[str]:
    case = ledger.state_of(tx, row)
    if row.flagged:
        unjudged = "open" if case.pool == "flagged" else case.pool
        yield from ("flagged", f"flagged:{case.label or unjudged}")
    elif case.label:
        yield f"{case.pool}:{case.label}"  # a spot check, or a passed image that was sought out


def _of_sample(tx: Transaction, scored: Sequence[Entry]) -> Iterator[str]:
    drawn = sa.select(sampled.c.image).where(sampled.c.image.in_([e.image for e in scored]))
    if tx.scalar(drawn.limit(1)):
        yield "sampled"
        if all("assessed" in entry.counts for entry in scored):
            yield "reviewed"


def _pressure(result: Result) -> Counts:
    """The check does not judge a view with an implant, which is compressed lightly on purpose."""
    kpa, check = result.measurements.get("pressure_kpa"), result.checks.get("compression")
    if kpa is None or check is None or check.met is None:
        return {}
    return measures.observed("pressure", kpa) | {measures.pressure_key(kpa): 1}


def _dose(result: Result) -> Counts:
    taken = result.acquisition
    if not (taken and taken.dose_mgy and taken.thickness_mm):
        return {}
    key = measures.dose_key("sweep" if taken.kind in OF_A_SWEEP else "2d", taken.thickness_mm)
    return measures.observed(key, taken.dose_mgy)
