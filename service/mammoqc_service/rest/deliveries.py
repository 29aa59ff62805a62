"""Seeing what waits in the outbox and why, and retrying or cancelling it."""

from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from mammoqc_service.rest.common import PRINTABLE, Admin, Cursor, Limit, Service, problems
from mammoqc_service.store import audit, destinations, outbox
from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.delivery_tables import outbox as items
from mammoqc_service.store.delivery_tables import studies
from mammoqc_service.store.outbox import WAITING, Kind, State
from mammoqc_service.store.retention import STEP
from mammoqc_service.store.schema import images

router = APIRouter()
_NAME = Query(max_length=32, pattern=PRINTABLE, description="pacs, stow or a webhook's name")
DeliveryId = Annotated[int, Path(ge=1, lt=10**18)]


class Destination(BaseModel):
    name: str
    configured: bool = Field(description="In the settings of the process that answers")
    waiting: int
    longest_wait_seconds: float
    error: str | None = Field(description="Why the last attempt did not reach it")
    delivered_at: datetime | None = Field(description="When it last took an item")


class Delivery(BaseModel):
    id: int
    destination: str
    kind: Kind
    uid: str = Field(description="The object's SOP Instance UID, or the event's webhook-id")
    study_instance_uid: str | None
    image_id: str | None
    revision: int
    state: State
    attempts: int
    error: str | None = Field(description="Why the last attempt failed")
    created_at: datetime
    due_at: datetime | None = Field(description="The earliest time of its next attempt")
    finished_at: datetime | None


class DeliveryPage(BaseModel):
    items: list[Delivery]
    next_cursor: str | None


class Retried(BaseModel):
    retried: int


class Cancelled(BaseModel):
    cancelled: int


@router.get("/destinations")
def list_destinations(service: Service, _: Admin) -> list[Destination]:
    """Those that are configured, and any other for which items still wait."""
    configured = service.storage.settings.destinations
    with service.database.read() as tx:
        states, backlog = destinations.every(tx), outbox.backlog(tx)
    return [
        Destination(
            name=name,
            configured=name in configured,
            waiting=backlog.get(name, (0, 0))[0],
            longest_wait_seconds=backlog.get(name, (0, 0))[1],
            error=states[name].error if name in states else None,
            delivered_at=states[name].delivered_at if name in states else None,
        )
        for name in sorted({*configured, *backlog})
    ]


@router.get("/deliveries")
def list_deliveries(
    service: Service,
    actor: Admin,
    state: State | None = None,
    destination: Annotated[str | None, _NAME] = None,
    study_instance_uid: Annotated[str | None, Query(max_length=256, pattern=PRINTABLE)] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> DeliveryPage:
    """The outbox, newest first."""
    study_uid = sa.func.coalesce(studies.c.study_instance_uid, images.c.study_instance_uid)
    query = (
        sa.select(*(items.c[name] for name in Delivery.model_fields if name in items.c))
        .add_columns(items.c.seq.label("id"), images.c.id.label("image_id"))
        .add_columns(study_uid.label("study_instance_uid"))
        .outerjoin(studies, studies.c.seq == items.c.study)
        .outerjoin(images, images.c.seq == items.c.image)
    )
    if cursor:
        query = query.where(items.c.seq < int(cursor))
    if state:
        query = query.where(items.c.state == state)
    if destination:  # with a state, whose index is then the better one
        query = query.where(items.c.destination + "" == destination if state else _to(destination))
    with service.database.read() as tx:
        if study_instance_uid:
            query = query.where(items.c.seq.in_(_of_study(tx, study_instance_uid)))
        rows = tx.run(query.order_by(items.c.seq.desc()).limit(limit + 1)).mappings().all()
    with service.database.write() as tx:
        audit.record(tx, actor, "list")
    more = str(rows[limit - 1]["id"]) if len(rows) > limit else None
    return DeliveryPage(items=[Delivery(**row) for row in rows[:limit]], next_cursor=more)


@router.post("/deliveries/retry", status_code=202)
def retry_deliveries(
    service: Service, actor: Admin, destination: Annotated[str | None, _NAME] = None
) -> Retried:
    """Try everything that waits now, instead of at the end of its backoff."""
    with service.database.write() as tx:
        waiting = WAITING & _to(destination)
        count = tx.scalar(sa.select(sa.func.count()).select_from(items).where(waiting))
        tx.run(sa.update(items).where(waiting, items.c.due_at > tx.now).values(due_at=tx.now))
        destinations.wake(tx, destination)
        audit.record(tx, actor, "retry_delivery")
    return Retried(retried=count)


@router.post("/deliveries/{id}/retry", status_code=202, responses=problems(404, 409))
def retry_delivery(service: Service, actor: Admin, id: DeliveryId) -> Retried:
    """Try one item now."""
    with service.database.write() as tx:
        destinations.wake(tx, _destination_of_waiting(tx, id))
        tx.run(sa.update(items).where(items.c.seq == id).values(due_at=tx.now))
        audit.record(tx, actor, "retry_delivery")
    return Retried(retried=1)


@router.delete("/deliveries")
def cancel_deliveries(
    service: Service, actor: Admin, destination: Annotated[str, _NAME]
) -> Cancelled:
    """Give up everything that waits for a destination. This cannot be undone."""
    return _cancel(service.database, actor, _to(destination))


@router.delete("/deliveries/{id}", responses=problems(404, 409))
def cancel_delivery(service: Service, actor: Admin, id: DeliveryId) -> Cancelled:
    """Give up one item. This cannot be undone."""
    with service.database.read() as tx:
        _destination_of_waiting(tx, id)
    return _cancel(service.database, actor, items.c.seq == id)


def _to(destination: str | None) -> sa.ColumnElement[bool]:
    return items.c.destination == destination if destination else sa.true()


def _of_study(tx: Transaction, uid: str) -> list[int]:
    found: list[int] = []
    for table, owner in ((studies, items.c.study), (images, items.c.image)):
        owners = sa.select(table.c.seq).where(table.c.study_instance_uid == uid)
        found += tx.run(sa.select(items.c.seq).where(owner.in_(owners))).scalars()
    return found


def _destination_of_waiting(tx: Transaction, id: int) -> str:
    item = tx.run(sa.select(items.c.state, items.c.destination).where(items.c.seq == id)).first()
    if item is None:
        raise HTTPException(404, "There is no such delivery.")
    if item.state != "waiting":
        raise HTTPException(409, f"The delivery is {item.state}.")
    return str(item.destination)


def _cancel(database: Database, actor: audit.Actor, which: sa.ColumnElement[bool]) -> Cancelled:
    some, total = sa.select(items.c.seq).where(which, WAITING).limit(STEP), 0
    while True:
        with database.write() as tx:
            count = outbox.settle(tx, items.c.seq.in_(tx.run(some).scalars().all()), "cancelled")
            if not total:
                audit.record(tx, actor, "cancel_delivery")
        total += count
        if count < STEP:
            return Cancelled(cancelled=total)
