"""When to ask: at what rate, in which hours, and for how long during an outage."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self, TypeVar

from mammoqc.errors import MammoqcError
from mammoqc.progress import say

T = TypeVar("T")
_DAY = 86400
_LONG_PAUSE_SECONDS = 10


class Outage(MammoqcError):
    """The PACS or the service cannot be used at the moment."""


class RetryPolicy:
    """Retries during an outage. If the peer has never answered, its address is probably wrong."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._has_answered = seconds, False

    def retry_with_backoff(self, attempt: Callable[[], T]) -> T:
        deadline, pause = None, 0.25
        while True:
            try:
                result = attempt()
            except Outage as error:
                if deadline is None and self._has_answered and self._seconds:
                    deadline = time.monotonic() + self._seconds
                    say(f"Waiting: {error}.")
                if deadline is None or time.monotonic() >= deadline:
                    raise MammoqcError(f"{error}.") from None
                time.sleep(max(min(pause, deadline - time.monotonic()), 0))
                pause = min(2 * pause, 30)
            else:
                self._has_answered = True
                return result


@dataclass(frozen=True)
class Hours:
    """A part of each day, in seconds after local midnight. It may span midnight."""

    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> Self:
        clock = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
        if found := re.fullmatch(f"{clock}-{clock}", text.strip()):
            start, end = (3600 * int(found[at]) + 60 * int(found[at + 1]) for at in (1, 3))
            if start != end:
                return cls(start, end)
        raise ValueError("give two different times, as in 19:00-06:30")

    def seconds_until_open(self, now: datetime) -> int:
        second = 3600 * now.hour + 60 * now.minute + now.second
        is_open = (second - self.start) % _DAY < ((self.end - self.start) % _DAY or _DAY)
        return 0 if is_open else (self.start - second) % _DAY


class Pace:
    def __init__(
        self, per_minute: float, hours: Hours | None, before_long_pause: Callable[[], None]
    ) -> None:
        self._gap = 60 / per_minute if per_minute else 0
        self._hours, self._before_long_pause = hours, before_long_pause
        self._due = 0.0

    def wait(self) -> None:
        """Sleep until the rate and the hours allow more. Idle time is not made up for later."""
        if (seconds := self._due - time.monotonic()) > _LONG_PAUSE_SECONDS:
            self._before_long_pause()
        time.sleep(max(seconds, 0))
        if self._closed_for():
            say("Pausing until the next --hours begin.")
            self._before_long_pause()
        while seconds := self._closed_for():
            time.sleep(min(seconds, 60))  # the clocks may change meanwhile
        self._due = time.monotonic()

    def spend(self, images: int) -> None:
        self._due += images * self._gap

    def _closed_for(self) -> int:
        return self._hours.seconds_until_open(datetime.now().astimezone()) if self._hours else 0
