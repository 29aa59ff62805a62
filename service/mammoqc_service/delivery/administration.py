"""What an administrator can do with the outbox: list, retry and cancel its items."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc_service.delivery import destinations, outbox
from mammoqc_service.delivery.outbox import WAITING, Item, Kind, State
from mammoqc_service.delivery.tables import outbox as items
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.studies.tables import studies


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


def listing(
    tx: Transaction,
    *,
    state: State | None,
    destination: str | None,
    study_instance_uid: str | None,
    before: int | None,
    limit: int,
) -> list[Delivery]:
    """Newest first."""
    study_uid = sa.func.coalesce(studies.c.study_instance_uid, images.c.study_instance_uid)
    query = (
        sa.select(*(items.c[name] for name in Delivery.model_fields if name in items.c))
        .add_columns(items.c.seq.label("id"), images.c.id.label("image_id"))
        .add_columns(study_uid.label("study_instance_uid"))
        .outerjoin(studies, studies.c.seq == items.c.study)
        .outerjoin(images, images.c.seq == items.c.image)
    )
    if before is not None:
        query = query.where(items.c.seq < before)
    if state:
        query = query.where(items.c.state == state)
    if destination:  # with a state, whose index is then the better one
        query = query.where(items.c.destination + "" == destination if state else _to(destination))
    if study_instance_uid:
        query = query.where(items.c.seq.in_(_of_study(tx, study_instance_uid)))
    return tx.rows(Delivery, query.order_by(items.c.seq.desc()).limit(limit))


def find(tx: Transaction, id: int) -> Item | None:
    return tx.row(Item, sa.select(items).where(items.c.seq == id))


def retry(tx: Transaction, item: Item) -> None:
    tx.run(sa.update(items).where(items.c.seq == item.seq).values(due_at=tx.now))
    destinations.end_backoff(tx, item.destination)


def retry_all(tx: Transaction, destination: str | None) -> int:
    """Retry all waiting deliveries now, also after a restore. Returns how many there are."""
    waiting = WAITING & _to(destination)
    tx.run(sa.update(items).where(waiting, items.c.due_at > tx.now).values(due_at=tx.now))
    destinations.resume(tx, destination)
    destinations.end_backoff(tx, destination)
    return int(tx.scalar(sa.select(sa.func.count()).select_from(items).where(waiting)))


def cancel(tx: Transaction, item: Item) -> None:
    outbox.settle(tx, items.c.seq == item.seq, "cancelled")


def cancel_some(tx: Transaction, destination: str, limit: int) -> int:
    some = tx.run(sa.select(items.c.seq).where(_to(destination), WAITING).limit(limit))
    return outbox.settle(tx, items.c.seq.in_(some.scalars().all()), "cancelled")


def _to(destination: str | None) -> sa.ColumnElement[bool]:
    return items.c.destination == destination if destination else sa.true()


def _of_study(tx: Transaction, uid: str) -> list[int]:
    found: list[int] = []
    for table, owner in ((studies, items.c.study), (images, items.c.image)):
        owners = sa.select(table.c.seq).where(table.c.study_instance_uid == uid)
        found += tx.run(sa.select(items.c.seq).where(owner.in_(owners))).scalars()
    return found
