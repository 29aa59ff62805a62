"""Seeing what waits in the outbox and why, and retrying or cancelling it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from mammoqc_service.delivery import administration, destinations, outbox
from mammoqc_service.delivery.administration import Delivery
from mammoqc_service.delivery.outbox import Item, State
from mammoqc_service.rest.common import PRINTABLE, Admin, Cursor, Limit, Service, problems
from mammoqc_service.store import audit
from mammoqc_service.store.database import STEP, Transaction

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
    with service.database.read() as tx:
        found = administration.listing(
            tx,
            state=state,
            destination=destination,
            study_instance_uid=study_instance_uid,
            before=int(cursor) if cursor else None,
            limit=limit + 1,
        )
    with service.database.write() as tx:
        audit.record(tx, actor, "list")
    more = str(found[limit - 1].id) if len(found) > limit else None
    return DeliveryPage(items=found[:limit], next_cursor=more)


@router.post("/deliveries/retry", status_code=202)
def retry_deliveries(
    service: Service, actor: Admin, destination: Annotated[str | None, _NAME] = None
) -> Retried:
    """Try everything that waits now, and end the pause that follows a restore."""
    with service.database.write() as tx:
        count = administration.retry_all(tx, destination)
        audit.record(tx, actor, "retry_delivery")
    return Retried(retried=count)


@router.post("/deliveries/{id}/retry", status_code=202, responses=problems(404, 409))
def retry_delivery(service: Service, actor: Admin, id: DeliveryId) -> Retried:
    """Try one item now."""
    with service.database.write() as tx:
        item = _require_waiting(tx, id)
        if destinations.are_paused(tx, item.destination):
            raise HTTPException(409, f"It was not tried, because {destinations.PAUSE_REASON}")
        administration.retry(tx, item)
        audit.record(tx, actor, "retry_delivery")
    return Retried(retried=1)


@router.delete("/deliveries")
def cancel_deliveries(
    service: Service, actor: Admin, destination: Annotated[str, _NAME]
) -> Cancelled:
    """Give up everything that waits for a destination. This cannot be undone."""
    total = 0
    while True:
        with service.database.write() as tx:
            count = administration.cancel_some(tx, destination, STEP)
            if not total:
                audit.record(tx, actor, "cancel_delivery")
        total += count
        if count < STEP:
            return Cancelled(cancelled=total)


@router.delete("/deliveries/{id}", responses=problems(404, 409))
def cancel_delivery(service: Service, actor: Admin, id: DeliveryId) -> Cancelled:
    """Give up one item. This cannot be undone."""
    with service.database.write() as tx:
        administration.cancel(tx, _require_waiting(tx, id))
        audit.record(tx, actor, "cancel_delivery")
    return Cancelled(cancelled=1)


def _require_waiting(tx: Transaction, id: int) -> Item:
    if (item := administration.find(tx, id)) is None:
        raise HTTPException(404, "There is no such delivery.")
    if item.state != "waiting":
        raise HTTPException(409, f"The delivery is {item.state}.")
    return item
