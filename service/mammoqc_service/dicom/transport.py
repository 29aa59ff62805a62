"""pynetdicom's socket, with limits on length and time, and without its busy polling."""

import queue
import select
import socket
import ssl
import time
from contextlib import suppress
from typing import Any

from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from mammoqc_service.network import GREETING_SECONDS

MAX_PDU_BYTES = 1 << 20
_NAP_MILLISECONDS = 100


class BoundedSocket(AssociationSocket):
    def __init__(self, assoc: Association, connection: socket.socket, idle_seconds: float) -> None:
        super().__init__(assoc, client_socket=connection)
        self._connection, self._idle_seconds = connection, idle_seconds
        self._outgoing = assoc.dul.to_provider_queue = _WakingQueue()
        self._poll = select.poll()  # `select` fails on descriptors past 1023
        self._poll.register(connection, select.POLLIN)
        self._poll.register(self._outgoing.bell, select.POLLIN)

    @property
    def ready(self) -> bool:
        """Sleeps until there is something to read or to send."""
        if self.socket is None or not self._is_connected:
            return False
        if isinstance(self._connection, ssl.SSLSocket) and self._connection.pending():
            return True
        woken = dict(self._poll.poll(_NAP_MILLISECONDS if self.event_queue.empty() else 0))
        if woken.pop(self._outgoing.bell.fileno(), None):
            self._outgoing.bell.recv(4096)
        return bool(woken)

    def recv(self, nr_bytes: int) -> bytearray:
        """An OSError from here makes pynetdicom drop the connection."""
        if nr_bytes > MAX_PDU_BYTES:
            raise ConnectionAbortedError("the PDU is too long")
        allowed = self._idle_seconds if self.assoc.is_established else GREETING_SECONDS
        deadline = time.monotonic() + min(allowed, self._idle_seconds)
        data, filled = bytearray(nr_bytes), 0
        while filled < nr_bytes:
            self._connection.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (count := self._connection.recv_into(memoryview(data)[filled:])):
                return data[:filled]
            filled += count
        return data

    def dispose(self) -> None:
        self._outgoing.close()


class _WakingQueue(queue.Queue[Any]):
    """Makes `bell` readable whenever something is put."""

    def __init__(self) -> None:
        super().__init__()
        self.bell, self._rope = socket.socketpair()
        self._rope.setblocking(False)

    def _put(self, item: Any) -> None:
        super()._put(item)
        with suppress(OSError):
            self._rope.send(b"!")

    def close(self) -> None:
        self.bell.close()
        self._rope.close()
