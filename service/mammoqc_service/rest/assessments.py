"""Looking at a study's checks and grades, and overruling them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from mammoqc_service.quality import assessments, counting, examining, labels, people, report
from mammoqc_service.quality.assessments import Assessable, Correction
from mammoqc_service.quality.examining import ExaminedStudy
from mammoqc_service.quality.kinds import Subject
from mammoqc_service.quality.selection import Selection
from mammoqc_service.rest.common import (
    Components,
    ImageName,
    Reviewer,
    Service,
    deny,
    find,
    problems,
)
from mammoqc_service.rest.quality_access import OfImages, Viewing, catch_up
from mammoqc_service.store import audit, images, operators
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies import details

router = APIRouter(
    prefix="/v1/quality",
    tags=["quality"],
    responses=problems(401, 403, 404, 409, 422, 503),
    max_body_size=1 << 16,
)
Replaces = Annotated[int | None, Query(description="The `number` that the caller saw")]
_NO_IMAGE = "There is no such image."


@router.get("/images/{id}/study")
def examine_study(viewer: Viewing, id: ImageName) -> ExaminedStudy:
    """The image's study, with each check, grade and landmark, and what reviewers made of them."""
    own = viewer.limit(Selection()).operator
    with viewer.service.database.write_concurrently() as tx:
        seq, _ = find(tx, id)
        if own and not _was_taken_by(tx, seq, own):
            raise HTTPException(404, _NO_IMAGE)
        study = _examine(tx, viewer.service, seq)
        study.images = [image for image in study.images if own in (None, image.operator)]
        if viewer.may("review"):
            study.accession_number = details.accession_number(tx, seq)
        elif not own:
            _hide_people(study, names=not viewer.may("people"))
        audit.record(tx, viewer.actor, "read", [image.id for image in study.images])
        return study


@router.get(
    "/images/{id}/preview",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def get_own_preview(viewer: Viewing, id: ImageName) -> Response:
    """The preview. It needs `review`, or `own` for an image that she took."""
    if not (viewer.may("review") or viewer.operator):
        raise deny(viewer.service, viewer.actor, "review")
    with viewer.service.database.write_concurrently() as tx:
        seq, image_id = find(tx, id)
        if not (viewer.may("review") or _was_taken_by(tx, seq, viewer.operator)):
            raise HTTPException(404, _NO_IMAGE)
        if (picture := images.picture(tx, seq, "preview")) is None:
            raise HTTPException(404, "The image was not scored, or its preview has expired.")
        audit.record(tx, viewer.actor, "view", [image_id])
    return Response(picture, media_type="image/jpeg")


@router.put("/images/{id}/assessment", responses=problems(400, 413))
def assess_image(service: Service, actor: Reviewer, id: ImageName, body: Correction) -> Assessable:
    """Agree with an image's checks and grade, or overrule them. Its result does not change."""
    return _assess(service, actor, id, "image", body)


@router.delete("/images/{id}/assessment")
def withdraw_image_assessment(
    service: Service, actor: Reviewer, id: ImageName, replaces: Replaces = None
) -> Assessable:
    """Let the service's answers for the image count again."""
    return _assess(service, actor, id, "image", Correction(replaces=replaces), withdraw=True)


@router.put("/images/{id}/study/assessment", responses=problems(400, 413))
def assess_study(service: Service, actor: Reviewer, id: ImageName, body: Correction) -> Assessable:
    """Agree with the checks that compare the views of the image's study, or overrule them."""
    if body.grade:
        raise HTTPException(422, "grade: Give it to an image")
    return _assess(service, actor, id, "study", body)


@router.delete("/images/{id}/study/assessment")
def withdraw_study_assessment(
    service: Service, actor: Reviewer, id: ImageName, replaces: Replaces = None
) -> Assessable:
    """Let the service's answers for the study count again."""
    return _assess(service, actor, id, "study", Correction(replaces=replaces), withdraw=True)


@router.get("/labels.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def get_check_labels(viewer: Viewing, selection: OfImages) -> Response:
    """The reviewers' answers, as the file that `mammoqc evaluate --marks` reads."""
    selection = viewer.limit(selection)
    catch_up(viewer.service)
    with viewer.service.database.read() as tx:
        rows = list(labels.rows(tx, selection))
    with viewer.service.database.write_concurrently() as tx:
        audit.record(tx, viewer.actor, "export", [row[0] for row in rows])
    download = {"Content-Disposition": 'attachment; filename="check-labels.csv"'}
    return Response(report.to_csv([labels.COLUMNS, *rows]), 200, download, "text/csv")


def _assess(
    service: Components,
    actor: Actor,
    id: str,
    subject: Subject,
    correction: Correction,
    *,
    withdraw: bool = False,
) -> Assessable:
    rules = service.storage.settings.site_rules
    with service.database.write() as tx, _refusals():
        seq, image_id = find(tx, id)
        study = _examine(tx, service, seq)
        before = _part(study, image_id, subject)
        if withdraw:
            assessments.withdraw(tx, seq, subject, before, actor.name, correction.replaces)
        else:
            assessments.give(tx, seq, subject, before, actor.name, correction, rules)
        counting.recount(tx, [study.study_instance_uid], rules)
        audit.record(tx, actor, "assess", [image_id])
        return _part(_examine(tx, service, seq), image_id, subject)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except assessments.NoSuchCheck:
        raise HTTPException(422, "checks: One of them does not apply here") from None
    except assessments.Outdated:
        raise HTTPException(409, "It was assessed or scored again since you saw it.") from None


def _examine(tx: Transaction, service: Components, seq: int) -> ExaminedStudy:
    if (uid := images.row(tx, seq).study_instance_uid) is None:
        raise HTTPException(409, "This image names no study, so it counts in no figure.")
    return examining.examine(tx, uid, service.storage.settings.site_rules)


def _part(study: ExaminedStudy, image_id: str, subject: Subject) -> Assessable:
    if (image := next((one for one in study.images if one.id == image_id), None)) is None:
        raise HTTPException(409, "Only an image that was scored can be assessed.")
    return image if subject == "image" else study


def _was_taken_by(tx: Transaction, seq: int, operator: str | None) -> bool:
    spelling = operators.names_of(tx, [seq]).get(seq)
    return spelling is not None and people.names(tx)[spelling] == operator


def _hide_people(study: ExaminedStudy, *, names: bool) -> None:
    """A note can name anybody."""
    for part in (study, *study.images):
        if part.assessment:
            part.assessment.note = None
    for image in study.images if names else ():
        image.operator = None
