"""The outbox. An item waits in it until it is delivered, cancelled or too old."""

import json
import uuid
from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc_service.delivery import patients
from mammoqc_service.delivery.tables import outbox, outbox_patients
from mammoqc_service.settings.delivery import DicomKind, EventKind
from mammoqc_service.store import clock, locks
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.studies.tables import studies

Kind = DicomKind | EventKind
State = Literal["waiting", "delivered", "cancelled", "expired"]
WAITING = outbox.c.due_at.is_not(None)
REFUSAL_FACTOR = 12  # a refusal seldom passes by itself, so its waits grow this much longer


class Item(BaseModel):
    """A row of `outbox`."""

    seq: int
    destination: str
    kind: Kind
    uid: str
    image: int | None
    revision: int
    topic: str
    findings_digest: str | None
    series_instance_uid: str | None
    state: State
    created_at: datetime
    attempts: int
    payload: str | None


def add(
    tx: Transaction,
    destination: str,
    kind: Kind,
    topic: str,
    patient: patients.Patient | None = None,
    **columns: object,
) -> None:
    """The UID is drawn here, once, so every attempt carries the same."""
    uid = new_uid() if "series_instance_uid" in columns else uuid.uuid4().hex
    new = {"state": "waiting", "created_at": tx.now, "due_at": tx.now, "attempts": 0, "uid": uid}
    row = {"destination": destination, "kind": kind, "topic": topic, **new, **columns}
    seq = tx.run(sa.insert(outbox).returning(outbox.c.seq), row).scalar_one()
    if patient:
        tx.run(sa.insert(outbox_patients), {"item": seq, "patient": patient})


def whole_payload(tx: Transaction, item: Item) -> str | None:
    """A DICOM object's payload gets its patient back."""
    if not (item.payload and item.series_instance_uid):
        return item.payload
    patient = tx.scalar(sa.select(outbox_patients.c.patient).filter_by(item=item.seq))
    return json.dumps(json.loads(item.payload) | {"patient": patient})


def new_uid() -> str:
    return f"2.25.{uuid.uuid4().int}"


def latest(tx: Transaction, destination: str, topic: str, *states: State) -> Item | None:
    query = sa.select(outbox).where(outbox.c.topic == topic).order_by(outbox.c.seq.desc())
    rows = tx.rows(Item, query)  # few, and this way no database takes another index
    return next((r for r in rows if r.destination == destination and r.state in states), None)


def next_due(tx: Transaction, destination: str, *, locked: bool = False) -> Item | None:
    """An item that failed goes behind the others, and none goes before its predecessor.

    A `locked` one cannot be withdrawn before the transaction ends.
    """
    earlier = outbox.alias()
    has_predecessor = sa.exists().where(
        earlier.c.topic == outbox.c.topic,
        # Adding nothing keeps the query planner on the topic's index.
        earlier.c.destination + "" == outbox.c.destination,
        earlier.c.seq + 0 < outbox.c.seq,
        earlier.c.due_at.is_not(None),
    )
    due = sa.select(outbox).where(outbox.c.destination == destination, outbox.c.due_at <= tx.now)
    first = due.where(~has_predecessor).order_by(outbox.c.due_at, outbox.c.seq).limit(1)
    return tx.row(Item, first.with_for_update(of=outbox, skip_locked=True) if locked else first)


def lock_study(tx: Transaction, item: Item) -> None:
    if item.kind != "image":
        query = sa.select(studies.c.study_instance_uid).join_from(outbox, studies)
        if uid := tx.scalar(query.where(outbox.c.seq == item.seq)):
            tx.lock(locks.study(uid))


def any_waiting(tx: Transaction, destination: str) -> bool:
    query = sa.select(outbox.c.seq).where(outbox.c.destination == destination, WAITING)
    return tx.scalar(query.limit(1)) is not None


def postpone(tx: Transaction, item: Item, seconds: float, error: str) -> None:
    later = {"due_at": tx.now + timedelta(seconds=seconds), "error": error}
    tried = sa.update(outbox).where(outbox.c.seq == item.seq, WAITING)
    tx.run(tried.values(attempts=item.attempts + 1, **later))


def settle(tx: Transaction, which: sa.ColumnElement[bool], state: State, **more: object) -> int:
    """Give the items their final state, and delete the patient data in them."""
    ended = tx.run(
        sa.update(outbox)
        .where(which)
        .values(state=state, due_at=None, payload=None, finished_at=tx.now, **more)
        .returning(outbox.c.seq, outbox.c.destination, outbox.c.kind, outbox.c.study)
    ).all()
    tx.run(sa.delete(outbox_patients).where(outbox_patients.c.item.in_([row.seq for row in ended])))
    tally = Tally()
    for item in ended:
        tally.add("deliveries", item.destination, item.kind, state)
    tally.save(tx)
    patients.forget_in_studies(tx, {item.study for item in ended} - {None})
    return len(ended)


def expire_waiting(tx: Transaction, cutoff: datetime, limit: int) -> int:
    waiting = sa.select(outbox.c.seq, outbox.c.created_at).where(outbox.c.state == "waiting")
    first = tx.run(waiting.order_by(outbox.c.seq).limit(limit))
    overdue = [item.seq for item in first if item.created_at <= cutoff]
    return settle(tx, outbox.c.seq.in_(overdue), "expired") if overdue else 0


def delete_finished_events(tx: Transaction, cutoff: datetime, limit: int) -> int:
    events = sa.select(outbox.c.seq).where(outbox.c.series_instance_uid.is_(None))
    old = events.where(outbox.c.finished_at <= cutoff).limit(limit)
    return tx.run(sa.delete(outbox).where(outbox.c.seq.in_(old))).rowcount


def redate(tx: Transaction, max_wait_seconds: float) -> int:
    """An item whose times a wrong clock has put in the future is due at once."""
    latest = tx.now + clock.TOLERANCE
    longest_wait = timedelta(seconds=REFUSAL_FACTOR * max_wait_seconds)
    wrong = (outbox.c.created_at > latest) | (outbox.c.due_at > latest + longest_wait)
    count = tx.run(sa.update(outbox).where(WAITING, wrong).values(due_at=tx.now)).rowcount
    if count:
        clock.pull_back(tx, outbox.c.created_at, where=WAITING)
    return count


def backlog(tx: Transaction) -> dict[str, tuple[int, float]]:
    """For each destination with waiting items, their count and the longest wait in seconds."""
    figures = sa.func.count().label("items"), sa.func.min(outbox.c.seq).label("first")
    query = sa.select(outbox.c.destination, *figures).where(WAITING)
    found = {}
    for row in tx.run(query.group_by(outbox.c.destination)).all():
        since = tx.scalar(sa.select(outbox.c.created_at).where(outbox.c.seq == row.first)) or tx.now
        found[row.destination] = row.items, max((tx.now - since).total_seconds(), 0)
    return found
