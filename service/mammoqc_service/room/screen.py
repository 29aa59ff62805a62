"""What a room page shows. It holds no name, id or accession number of the woman or the operator."""

import hashlib
from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc.advice.base import Advice, NoRepeatReason, Repeat
from mammoqc.advice.progress import State, ViewProgress
from mammoqc.mammogram import Box, Point, Variant
from mammoqc.result import Check, Grade, Landmarks
from mammoqc_service.room import arrivals
from mammoqc_service.room.arrivals import Room
from mammoqc_service.settings import Settings
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.results import Turn
from mammoqc_service.store.schema import images, previews
from mammoqc_service.studies import decisions
from mammoqc_service.studies.progress import progress_of

_OF_STUDY = images.c.study_instance_uid == sa.bindparam("uid")
_STATES = (
    sa.select(*images.c["seq", "revision", "status", "same_as", "laterality", "view"])
    .where(_OF_STUDY)
    .order_by(images.c.seq)
)
_FRAMES = (
    sa.select(images.c.id, *previews.c["revision", "rows", "columns", "turn", "nipple_line"])
    .join_from(images, previews)
    .where(_OF_STUDY)
)


class Frame(BaseModel):
    """Of an image's preview. Points and boxes are in the stored image's pixels."""

    id: str
    revision: int
    rows: int
    columns: int
    turn: Turn | None
    nipple_line: tuple[Point, Point] | None


class ShownView(BaseModel):
    name: str
    variant: Variant | None
    state: State
    reasons: list[str]
    no_repeat_reason: NoRepeatReason | None
    image: str | None = Field(None, description="The id of the image that the state is about")
    synthetic: bool = False
    grade: Grade | None = None
    feedback: list[str] = Field([], description="The evidence of the unmet checks that are graded")
    landmarks: Landmarks | None = None
    boxes: list[Box] = Field([], description="Of the hints that the reasons name")
    frame: Frame | None = None


class ShownStudy(BaseModel):
    study_instance_uid: str
    taken_at: datetime | None = Field(description="By the device's clock, written as if in UTC")
    clears_in_seconds: float
    advice: Advice
    grade: Grade | None
    feedback: list[str] = Field(description="The same for the checks of the whole study")
    views: list[ShownView]
    repeats: list[Repeat]


class Screen(BaseModel):
    version: str = Field(description="Pass it as `seen` to wait for a change")
    study: ShownStudy | None = Field(description="Null while the room is empty")


class Version(BaseModel):
    value: str
    scoring: bool = False  # an image waits for its result


def version(tx: Transaction, room: Room, settings: Settings) -> Version:
    """It changes with the screen, and costs far less."""
    if (shown := arrivals.shown(tx, room, settings.room_clear_seconds)) is None:
        return Version(value="empty")
    states = tx.run(_STATES, {"uid": shown.study_instance_uid}).all()
    decided = decisions.of_study(tx, shown.study_instance_uid)
    reasons = decided.repeat_reasons, decided.no_repeat_reasons, decided.missing_reasons
    said = [sorted(map(str, decided.dismissed)), *(sorted(map(str, r.items())) for r in reasons)]
    return Version(
        value=hashlib.sha256(repr((shown.image, states, said)).encode()).hexdigest()[:16],
        scoring=any(row.status == "queued" and not row.same_as for row in states),
    )


def screen(tx: Transaction, room: Room, settings: Settings) -> Screen:
    # The version is read first. If the study changes meanwhile, the caller then asks again.
    current = version(tx, room, settings).value
    if (shown := arrivals.shown(tx, room, settings.room_clear_seconds)) is None:
        return Screen(version="empty", study=None)
    uid, graded = shown.study_instance_uid, settings.site_rules.grade.names
    progress = progress_of(tx, uid, settings.site_rules)
    frames = {frame.id: frame for frame in tx.rows(Frame, _FRAMES, {"uid": uid})}
    age = (tx.now - shown.received_at).total_seconds()
    study = ShownStudy(
        study_instance_uid=uid,
        taken_at=shown.taken_at,
        clears_in_seconds=settings.room_clear_seconds - max(age, 0),
        advice=progress.advice,
        grade=progress.grade,
        feedback=_unmet(progress.checks, graded),
        views=[_shown_view(view, frames, graded) for view in progress.views],
        repeats=progress.repeats,
    )
    return Screen(version=current, study=study)


def _shown_view(view: ViewProgress, frames: Mapping[str, Frame], graded: list[str]) -> ShownView:
    of_image: dict[str, object] = {}
    if take := view.take:
        result = take.result
        of_image = {
            "image": result.id,
            "synthetic": take.synthetic,
            "grade": result.grade,
            "feedback": _unmet(result.checks, graded),
            "landmarks": result.landmarks,
            "boxes": [h.box for h in result.hints if h.box and h.evidence in view.reasons],
            "frame": frames.get(str(result.id)),
        }
    return ShownView.model_validate({**vars(view), **of_image})


def _unmet(checks: Mapping[str, Check], graded: list[str]) -> list[str]:
    """The gravest first."""
    return [check.evidence for n in graded if (check := checks.get(n)) and check.met is False]
