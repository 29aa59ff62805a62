"""A step of scoring that only some jobs can be in at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from mammoqc_service.store.jobs import Priority


class Stage:
    """A semaphore that lets waiting jobs in by their priority, and then in their order.

    So a live image does not wait behind the images of a backfill that its worker has claimed.
    """

    def __init__(self, places: int, longest_pause: float = 1) -> None:
        self._free, self._numbers = places, count()
        self._waiting: set[tuple[int, int]] = set()
        self._changed = threading.Condition()
        self._live_jobs, self._pause_ends, self._longest_pause = 0, 0.0, longest_pause

    @contextmanager
    def expecting(self, priority: int) -> Iterator[None]:
        """Around a whole job. If it is live, no backfill enters, so that it gets the processor.

        The pause is limited, because a decoder may hang and live jobs may follow without a gap.
        """
        live = priority <= Priority.LIVE
        with self._changed:
            if live and not self._live_jobs:
                self._pause_ends = time.monotonic() + self._longest_pause
            self._live_jobs += live
        try:
            yield
        finally:
            with self._changed:
                self._live_jobs -= live
                self._changed.notify_all()

    @contextmanager
    def entered(self, priority: int) -> Iterator[None]:
        with self._changed:
            self._waiting.add(ticket := (priority, next(self._numbers)))
            while (pause := self._pause(priority)) or not self._free or ticket > min(self._waiting):
                self._changed.wait(pause or None)
            self._waiting.remove(ticket)
            self._free -= 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()

    def _pause(self, priority: int) -> float:
        """The seconds for which a job must still stay out."""
        paused = self._live_jobs and priority > Priority.LIVE
        return max(self._pause_ends - time.monotonic(), 0) if paused else 0
