"""A study's result, the same from REST and in a webhook."""

from collections import Counter
from datetime import datetime, timedelta

from pydantic import Field

from mammoqc.advice.base import NotRepeated, Repeat
from mammoqc.advice.progress import AdvisedStudy
from mammoqc.measurements.dose import dose_by_breast
from mammoqc.result import Outcome, Status
from mammoqc_service.settings import Settings
from mammoqc_service.store import images
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.images import ImageResult
from mammoqc_service.studies import decisions, state, views
from mammoqc_service.studies.members import members_of
from mammoqc_service.studies.progress import progress_among


class Study(AdvisedStudy):
    """The images received so far. More may come, even once it is complete."""

    study_instance_uid: str
    outcome: Outcome = Field(
        description="flag while a flag is neither mended by a repeat nor dismissed; "
        "else pass if some images are scored and none waits or failed"
    )
    counts: dict[Status, int]
    flagged: bool | None
    complete: bool = Field(description="The quiet time has passed, and every image has its result")
    revision: int = Field(description="How often it was completed with new results")
    completed_at: datetime | None = Field(description="When the latest revision was made")
    missing_views: list[str] | None = Field(description="Of RCC, LCC, RMLO, LMLO; null if unknown")
    repeated_views: list[str] | None = Field(description="Of the same four; null if unknown")
    repeats: list[Repeat]
    not_repeated: list[NotRepeated]
    dose_mgy: dict[str, float] = Field(
        {}, description="To each breast (L, R, unknown), with every exposure counted once"
    )
    images: list[ImageResult]


def summarise(tx: Transaction, uid: str, settings: Settings) -> Study | None:
    if not (found := images.of_study(tx, uid)):
        return None
    study, members = state.find(tx, uid), members_of(tx, uid)
    if study:
        settled = study.quiet_since is None
    else:  # no result has opened it: it waits, was all skipped, or was stored by 0.1.0
        quiet = timedelta(seconds=settings.study_quiet_seconds)
        settled = all(m.received_at + quiet <= tx.now for m in members)
    progress = progress_among(members, found, decisions.of_study(tx, uid), settings.site_rules)
    overall = progress.outcome
    return Study(
        study_instance_uid=uid,
        outcome=overall,
        counts=Counter(image.status for image in found),
        flagged=None if overall == "unjudged" else overall == "flag",
        complete=settled and not any(member.pending for member in members),
        revision=study.revision if study else 0,
        completed_at=study.completed_at if study else None,
        missing_views=views.missing(members),
        repeated_views=views.repeated(members),
        repeats=progress.repeats,
        not_repeated=progress.not_repeated,
        dose_mgy=dose_by_breast(found),
        images=found,
        **dict(progress.summary()),
    )
