"""Each destination has its own thread, so one that hangs holds up no other."""

import threading
import time

from mammoqc_service.delivery.sender import Sender
from mammoqc_service.runtime import repeating
from mammoqc_service.store.storage import Storage

_GRACE_SECONDS = 2  # after `stop`, for the attempts that are under way


def keep_delivering(storage: Storage, stop: threading.Event) -> None:
    senders = [Sender(name, storage, stop) for name in storage.settings.destinations]
    threads = [repeating.start(sender.step, stop, "delivery_failed") for sender in senders]
    stop.wait()
    _join(threads, _GRACE_SECONDS)
    for sender in senders:
        sender.abortable.abort()
    _join(threads, 1)


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
