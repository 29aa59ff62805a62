"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
QUIET_SECONDS = 30

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def tracked(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    if console.is_terminal:
        yield from track(items, description, total=total, console=console, transient=True)
        return
    began = spoke = 0.0
    for done, item in enumerate(items, 1):
        yield item
        if done == 1:  # it waited for things to start, so it says nothing about the pace
            began = spoke = time.monotonic()
        elif time.monotonic() - spoke > QUIET_SECONDS:
            spoke = time.monotonic()
            left = timedelta(seconds=round((spoke - began) / (done - 1) * max(total - done, 0)))
            say(f"{description}: {done} of {total}, about {left} left")
