"""The inspector's records, and the operators whom they are about."""

import io
import zipfile
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel, Field, StringConstraints

from mammoqc_service.quality import actions, counting, people, records, report, sample
from mammoqc_service.quality.actions import Action, NewAction, Text
from mammoqc_service.quality.people import Operator
from mammoqc_service.quality.records import Records
from mammoqc_service.quality.selection import Name, Selection
from mammoqc_service.rest.common import Components, Service, allowed, problems
from mammoqc_service.rest.quality_access import (
    Lead,
    OfPeriod,
    OfStudies,
    People,
    Recorder,
    Viewing,
    catch_up,
)
from mammoqc_service.store import audit
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import UNKNOWN

router = APIRouter(
    prefix="/v1/quality",
    tags=["quality"],
    responses=problems(400, 401, 403, 413, 422, 503),
    max_body_size=1 << 16,
)
ActionId = Annotated[int, Path(ge=1, le=2**31)]


class Draw(BaseModel):
    studies: int = Field(5, ge=1, le=100, description="For each operator, with those drawn before")


class Outcome(BaseModel):
    outcome: Text


class Signature(BaseModel):
    statement: Text
    digest: str = Field(description="Of the records that the lead saw")


class Spelling(BaseModel):
    spelling: Name
    operator: Name | None = Field(description="Whom it counts as. Null undoes a merge.")


class SignIn(BaseModel):
    sign_in: Annotated[
        str, StringConstraints(max_length=300, pattern=r"^(token|user):[^\x00-\x1f]+$")
    ] = Field(description="The `name` that /v1/me gives her")
    operator: Name | None = Field(description="Null removes the link")


@router.get("/records")
def get_records(service: Service, actor: People, period: OfPeriod) -> Records:
    """The sample, the feedback and actions, and the sign-offs of a period."""
    catch_up(service)
    return _records(service, actor, period)


@router.post("/sample")
def draw_sample(service: Service, actor: Recorder, period: OfPeriod, body: Draw) -> Records:
    """Draw studies of each operator at random, beside those drawn before. Also needs `review`."""
    _require_counted(service)
    with service.database.read() as tx:
        operators = people.everybody(tx)
    for operator in operators:  # one at a time, as each transaction blocks other writers
        with service.database.write() as tx:
            hers = replace(period, operator=operator.name)
            uids = sample.draw(tx, hers, body.studies, actor.name)
            counting.recount(tx, uids, service.storage.settings.site_rules)
    with service.database.write_concurrently() as tx:
        audit.record(tx, actor, "draw_sample")
    return _records(service, actor, period)


@router.get("/actions")
def list_actions(viewer: Viewing, selection: OfStudies) -> list[Action]:
    """Feedback and actions, the latest first. It needs `people`, or `own` for hers alone."""
    selection = viewer.limit(selection, by_person=True)
    catch_up(viewer.service)
    with viewer.service.database.snapshot() as tx:
        return actions.listed(tx, selection)


@router.post("/actions")
def add_action(service: Service, actor: Recorder, body: NewAction) -> Action:
    """Record feedback or an action, once however often it is sent. Also needs `review`."""
    with service.database.write() as tx:
        audit.record(tx, actor, "record_action")
        return _action(tx, actions.add(tx, body, actor.name))


@router.put("/actions/{id}/outcome", responses=problems(404, 409))
def close_action(service: Service, actor: Recorder, id: ActionId, body: Outcome) -> Action:
    """Record what came of an action. That can be done once. Also needs `review`."""
    with service.database.write() as tx:
        actions.close(tx, id, body.outcome, actor.name)
        if (action := _action(tx, id)).outcome != body.outcome:
            raise HTTPException(409, "Another outcome has been recorded.")
        audit.record(tx, actor, "record_action")
        return action


@router.put("/actions/{id}/acknowledgement", responses=problems(404), dependencies=[allowed("own")])
def acknowledge_action(viewer: Viewing, id: ActionId) -> Action:
    """The radiographer says that she has read her feedback. Needs her own sign-in, with `own`."""
    with viewer.service.database.write() as tx:
        if viewer.operator is None or _action(tx, id).operator != viewer.operator:
            raise HTTPException(404, "There is no such record.")
        actions.acknowledge(tx, id)
        audit.record(tx, viewer.actor, "record_action")
        return _action(tx, id)


@router.post("/sign-offs", responses=problems(409))
def sign_off(service: Service, actor: Lead, period: OfPeriod, body: Signature) -> Records:
    """Sign a period's records, if they are still those that the lead saw."""
    _require_counted(service)
    with service.database.snapshot() as tx:
        if records.of(tx, period).digest != body.digest:
            raise HTTPException(409, "The records have changed since you saw them.")
    with service.database.write() as tx:
        records.sign(tx, period, actor.name, body.statement, body.digest)
        audit.record(tx, actor, "sign_off")
    return _records(service, actor, period)


@router.get(
    "/report.html", response_class=Response, responses={200: {"content": {"text/html": {}}}}
)
def get_report(service: Service, actor: People, period: OfPeriod) -> Response:
    """The period's report, as one file that prints."""
    return _download(report.html(_gather(service, actor, period)).encode(), "html", "text/html")


@router.get(
    "/report.zip", response_class=Response, responses={200: {"content": {"application/zip": {}}}}
)
def get_report_with_tables(service: Service, actor: People, period: OfPeriod) -> Response:
    """The report, and its tables as CSV."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in report.files(_gather(service, actor, period)).items():
            archive.writestr(name, content)
    return _download(file.getvalue(), "zip", "application/zip")


@router.get("/operators")
def list_operators(service: Service, _: People) -> list[Operator]:
    """Every operator, with her spellings and sign-ins."""
    catch_up(service)
    with service.database.read() as tx:
        return people.everybody(tx)


@router.put("/spellings")
def merge_spelling(service: Service, actor: Lead, body: Spelling) -> list[Operator]:
    """Count a spelling as an operator, in past figures too. No result changes."""
    _require_person(body.spelling, body.operator)
    with service.database.write() as tx:
        if body.operator:
            people.merge(tx, body.spelling, body.operator)
        else:
            people.separate(tx, body.spelling)
        audit.record(tx, actor, "change_operator")
        return people.everybody(tx)


@router.put("/sign-ins")
def link_sign_in(service: Service, actor: Lead, body: SignIn) -> list[Operator]:
    """Say whose figures a token or user with the scope `own` sees."""
    _require_person(body.operator)
    with service.database.write() as tx:
        people.link(tx, body.sign_in, body.operator)
        audit.record(tx, actor, "change_operator")
        return people.everybody(tx)


def _records(service: Components, actor: Actor, period: Selection) -> Records:
    with service.database.snapshot() as tx:
        found = records.of(tx, period)
    _note_read(service, actor, "list", found)
    return found


def _gather(service: Components, actor: Actor, period: Selection) -> report.Report:
    uncounted = catch_up(service)
    with service.database.snapshot() as tx:
        gathered = report.gather(tx, period, uncounted)
    _note_read(service, actor, "export", gathered.records)
    return gathered


def _note_read(service: Components, actor: Actor, action: audit.Action, found: Records) -> None:
    with service.database.write_concurrently() as tx:
        audit.record(tx, actor, action, [study.id for one in found.sample for study in one.items])


def _action(tx: Transaction, id: int) -> Action:
    if (action := actions.get(tx, id)) is None:
        raise HTTPException(404, "There is no such record.")
    return action


def _require_counted(service: Components) -> None:
    if catch_up(service):
        raise HTTPException(409, "Studies are still being counted. Try again later.")


def _require_person(*names: str | None) -> None:
    if UNKNOWN in names:
        raise HTTPException(422, f"'{UNKNOWN}' stands for all images that name no operator.")


def _download(content: bytes, extension: str, media_type: str) -> Response:
    named = {"Content-Disposition": f'attachment; filename="quality-report.{extension}"'}
    return Response(content, 200, named, media_type)
