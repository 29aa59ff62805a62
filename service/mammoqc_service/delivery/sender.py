"""Emptying the outbox of one destination.

An attempt is cut off before the destination's lease can end, so no two processes send at once.
An item goes out twice only if its answer is lost or the process dies before noting it, and it
then has the same UID.
"""

import random
import threading
import time
import uuid
from contextlib import AbstractContextManager, closing
from functools import cached_property

import sqlalchemy as sa

from mammoqc_service.delivery import destinations, outbox, payloads, tables
from mammoqc_service.delivery.outbox import Item
from mammoqc_service.delivery.transport import (
    AbortableSocket,
    OutgoingItem,
    Refused,
    Transport,
    Unreachable,
)
from mammoqc_service.errors import Unavailable
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import PACS, STOW
from mammoqc_service.store import audit, images, locks
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.storage import Storage
from mammoqc_service.studies.progress import progress_of

Fault = Refused | Unreachable
_ROWS = tables.outbox
CHECK_SECONDS = 60


class Sender:
    def __init__(self, name: str, storage: Storage, stop: threading.Event) -> None:
        self.name, self.abortable, self._stop = name, AbortableSocket(), stop
        self._database, self._settings = storage.database, storage.settings
        self._lease, self._registered = uuid.uuid4().hex, False
        self._lease_seconds = self._settings.delivery_timeout_seconds + self._settings.lease_seconds
        self._next_check = 0.0

    def step(self) -> None:
        self.deliver_due()
        self.check_if_due()

    def deliver_due(self) -> None:
        self._register()
        with self._database.read() as tx:
            state = destinations.get(tx, self.name)
            free = state.due_at <= tx.now or state.lease == self._lease
            if not (free and outbox.next_due(tx, self.name)):
                return
        transport = self._transport  # before the lease begins, as it may have libraries to load
        with self._write() as tx:
            outgoing = self._take(tx)
        try:
            while outgoing:
                outgoing = self._note_and_take(outgoing, self._attempt(transport, outgoing))
        finally:
            with self.abortable.limited(self._settings.delivery_timeout_seconds):
                transport.close()

    def check_if_due(self) -> None:
        """Find out whether the destination is up, while no delivery would show it."""
        if time.monotonic() < self._next_check:
            return
        self._register()
        transport, seconds = self._transport, self._settings.delivery_timeout_seconds
        self._next_check = time.monotonic() + CHECK_SECONDS
        with self._write() as tx:
            failures = destinations.get(tx, self.name).failures
            if failures and outbox.any_waiting(tx, self.name):
                return  # the next attempt will tell
            if not destinations.take_lease(tx, self.name, self._lease, self._lease_seconds):
                return
        error = None
        try:
            with self.abortable.limited(seconds), closing(transport):
                transport.check()
        except Unreachable as fault:
            error = str(fault)
        with self._write() as tx:
            destinations.note(tx, self.name, failures=1 if error else 0, error=error)
            destinations.release(tx, self.name, self._lease)
        if error and not failures:
            logs.warning("destination_down", destination=self.name, error=error)

    def _write(self) -> AbstractContextManager[Transaction]:
        return self._database.write_concurrently(locks.destination(self.name))

    def _register(self) -> None:
        if not self._registered:
            with self._write() as tx:
                destinations.register(tx, self.name)
            self._registered = True

    @cached_property
    def _transport(self) -> Transport:
        """Imported on first use: an archive's transport loads highdicom, which is large."""
        settings = self._settings
        if self.name == PACS and settings.pacs:
            from mammoqc_service.delivery.cstore import CStore

            return CStore(settings.pacs, settings, self.abortable)
        if self.name == STOW and settings.stow_url:
            from mammoqc_service.delivery.stow import Stow

            return Stow(settings.stow_url, settings, self.abortable)
        from mammoqc_service.delivery.webhooks import Webhook

        endpoint = next(each for each in settings.webhooks if each.name == self.name)
        return Webhook(endpoint, settings, self.abortable)

    def _take(self, tx: Transaction) -> OutgoingItem | None:
        item = None if self._stop.is_set() else outbox.next_due(tx, self.name, locked=True)
        if not (item and destinations.take_lease(tx, self.name, self._lease, self._lease_seconds)):
            destinations.release(tx, self.name, self._lease)
            return None
        predecessor = outbox.latest(tx, self.name, item.topic, "delivered")
        payload = outbox.whole_payload(tx, item) or _write_image_event(tx, item, self._settings)
        return OutgoingItem(item, payload, predecessor)

    def _attempt(self, transport: Transport, outgoing: OutgoingItem) -> Fault | None:
        seconds = self._settings.delivery_timeout_seconds
        try:
            with self.abortable.limited(seconds):
                transport.send(outgoing)
        except (Refused, Unreachable) as fault:
            return fault
        except Exception as error:
            logs.failure("delivery_broken", error, delivery=outgoing.item.seq)
            return Refused(f"it could not be made ({type(error).__name__})")
        return None

    def _note_and_take(self, outgoing: OutgoingItem, fault: Fault | None) -> OutgoingItem | None:
        """Retries while the database is away, or what was just delivered would be sent again."""
        item = outgoing.item
        facts = {"destination": self.name, "kind": item.kind, "delivery": item.seq}
        if fault:
            logs.warning("not_delivered", **facts, attempts=item.attempts + 1, error=str(fault))
        else:
            logs.info("delivered", **facts)
        while True:
            try:
                with self._write() as tx:
                    outbox.lock_study(tx, item)
                    if fault:
                        self._note_fault(tx, item, fault)
                    else:
                        self._note_delivery(tx, outgoing)
                    return self._take(tx)
            except Unavailable:
                if self._stop.wait(1):
                    raise

    def _note_delivery(self, tx: Transaction, outgoing: OutgoingItem) -> None:
        item = outgoing.item
        this = (_ROWS.c.seq == item.seq) & _ROWS.c.state.is_distinct_from("delivered")
        outbox.settle(tx, this, "delivered", attempts=item.attempts + 1, error=None)
        destinations.note(tx, self.name, failures=0, error=None, delivered_at=tx.now)
        ids = payloads.image_ids(item.kind, outgoing.payload)
        audit.record(tx, audit.Actor(f"destination:{self.name}"), "deliver", ids)

    def _note_fault(self, tx: Transaction, item: Item, fault: Fault) -> None:
        refused, longest = isinstance(fault, Refused), self._settings.delivery_max_wait_seconds
        tally = Tally()
        tally.add("deliveries", self.name, item.kind, "refused" if refused else "unreachable")
        tally.save(tx)
        wait = backoff(item.attempts + 1, longest * (outbox.REFUSAL_FACTOR if refused else 1))
        outbox.postpone(tx, item, wait, str(fault))
        if refused:
            destinations.note(tx, self.name, failures=0, error=None)
            return
        state = destinations.get(tx, self.name)
        # If others were delivered since, this item alone must not lengthen the backoff.
        overtaken = item.attempts and state.delivered_at and state.delivered_at > item.created_at
        failures = max(state.failures, 1) if overtaken else state.failures + 1
        destinations.note(tx, self.name, failures=failures, error=str(fault))
        destinations.release(tx, self.name, self._lease, backoff(failures, longest))


def backoff(failures: int, longest: float) -> float:
    return min(2.0 ** min(failures - 1, 30), longest) * random.uniform(0.8, 1)


def _write_image_event(tx: Transaction, item: Item, settings: Settings) -> str:
    """Made just before it is sent, so that it costs the worker no time."""
    assert item.image is not None
    result = next(r for r in images.revisions(tx, item.image) if r.revision == item.revision)
    uid = result.study_instance_uid
    advice = progress_of(tx, uid, settings.site_rules).advice if uid else None
    made = payloads.ImageEvent(timestamp=item.created_at, data=result, advice=advice)
    event = made.model_dump_json()
    tx.run(sa.update(_ROWS).where(_ROWS.c.seq == item.seq).values(payload=event))
    return event
