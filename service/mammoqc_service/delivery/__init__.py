"""Sending results to archives and webhooks, through one outbox. See docs/pacs.md."""

import threading
import time
from collections.abc import Callable
from functools import partial

from mammoqc_service import logs
from mammoqc_service.errors import Unavailable
from mammoqc_service.storage import Storage

_ROUND_SECONDS = 0.5
_TROUBLE_SECONDS = 5
_GRACE_SECONDS = 2  # after `stop`, for the attempts that are under way


def keep_delivering(storage: Storage, stop: threading.Event) -> None:
    """Each destination has a thread, so one that hangs holds up nothing else."""
    from mammoqc_service.delivery.courier import Courier  # both import from this package
    from mammoqc_service.studies.closing import close_quiet

    couriers = [Courier(name, storage, stop) for name in storage.settings.destinations]
    threads = [
        threading.Thread(target=_repeat, args=[courier.deliver_due, stop], daemon=True)
        for courier in couriers
    ]
    for thread in threads:
        thread.start()
    _repeat(partial(close_quiet, storage, stop), stop)
    _join(threads, _GRACE_SECONDS)
    for courier in couriers:
        courier.wire.cut()
    _join(threads, 1)


def _repeat(step: Callable[[], None], stop: threading.Event) -> None:
    while not stop.wait(_ROUND_SECONDS):
        try:
            step()
        except Exception as error:
            logs.failure("delivery_failed", error)
            stop.wait(1 if isinstance(error, Unavailable) else _TROUBLE_SECONDS)


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
