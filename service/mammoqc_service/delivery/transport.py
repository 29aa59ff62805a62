"""What the ways of sending share."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery.outbox import Item

CONNECT_SECONDS = 10


class Refused(MammoqcError):
    """The destination did not take this item, and may take others. The text quotes nothing."""


class Unreachable(MammoqcError):
    """The destination takes nothing at present. The text quotes nothing."""


@dataclass(frozen=True)
class OutgoingItem:
    item: Item
    payload: str
    predecessor: Item | None  # the last item of its topic that was delivered there


class AbortableSocket:
    """A transport's socket, which another thread can shut down to end a wait for the peer."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self.aborted = False

    def attach(self, connection: socket.socket) -> None:
        self._socket = connection
        if self.aborted:  # while the name was looked up
            self.abort()

    def abort(self) -> None:
        self.aborted = True
        if self._socket:
            with suppress(OSError):  # not TLS's own method, which would drop to plain text first
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def limited(self, seconds: float) -> Iterator[None]:
        self.aborted = False
        timer = threading.Timer(seconds, self.abort)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


class Transport(Protocol):
    def send(self, outgoing: OutgoingItem) -> None:
        """Return once the destination has it, or raise Refused or Unreachable."""

    def check(self) -> None:
        """Raise Unreachable if the destination is down. Nothing is stored there."""

    def close(self) -> None: ...
