"""Background threads that repeat one step until the process stops."""

import threading
from collections.abc import Callable

from mammoqc_service.errors import Unavailable
from mammoqc_service.runtime import logs

_ROUND_SECONDS = 0.5
_AFTER_OUTAGE_SECONDS = 1
_AFTER_ERROR_SECONDS = 5


def start(step: Callable[[], None], stop: threading.Event, failure_event: str) -> threading.Thread:
    def repeat() -> None:
        while not stop.wait(_ROUND_SECONDS):
            try:
                step()
            except Exception as error:
                logs.failure(failure_event, error)
                outage = isinstance(error, Unavailable)
                stop.wait(_AFTER_OUTAGE_SECONDS if outage else _AFTER_ERROR_SECONDS)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread
