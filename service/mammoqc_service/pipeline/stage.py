"""A step of scoring that only some jobs can be in at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count


class Stage:
    """A semaphore that lets waiting jobs in by their priority, and then in their order.

    So a live image does not wait behind the images of a backfill that its worker has claimed.
    """

    def __init__(self, places: int) -> None:
        self._free, self._numbers = places, count()
        self._waiting: set[tuple[int, int]] = set()
        self._changed = threading.Condition()

    @contextmanager
    def entered(self, priority: int) -> Iterator[None]:
        with self._changed:
            self._waiting.add(ticket := (priority, next(self._numbers)))
            self._changed.wait_for(lambda: self._free and ticket == min(self._waiting))
            self._waiting.remove(ticket)
            self._free -= 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()
