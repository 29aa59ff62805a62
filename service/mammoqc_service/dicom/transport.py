"""pynetdicom's socket, with limits on length and time, and without its busy polling."""

import queue
import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from mammoqc_service.dicom.receiving import Receiver
from mammoqc_service.runtime.network import GREETING_SECONDS

MAX_PDU_BYTES = 1 << 20
_POLL_MILLISECONDS = 100
_DIVERT_SECONDS = 0.05
_PDU_HEAD = struct.Struct(">BxL")  # type and length
_ITEM_HEAD = struct.Struct(">LxB")  # length and message control header
_HEADS_BYTES = _PDU_HEAD.size + _ITEM_HEAD.size
_P_DATA, _MORE_DATA = 4, 0


class BoundedSocket(AssociationSocket):
    def __init__(
        self, assoc: Association, connection: socket.socket, receiver: Receiver, idle_seconds: float
    ) -> None:
        super().__init__(assoc, client_socket=connection)
        self._receiver = receiver
        self._at_head, self._ahead = True, bytearray()  # read, and not yet given to pynetdicom
        self._connection, self._idle_seconds = connection, idle_seconds
        self._outgoing = assoc.dul.to_provider_queue = _WakingQueue()
        self._poll = select.poll()  # `select` fails on descriptors past 1023
        self._poll.register(connection, select.POLLIN)
        self._poll.register(self._outgoing.wake_reader, select.POLLIN)

    @property
    def ready(self) -> bool:
        """Sleeps until there is something to read or to send."""
        if self.socket is None or not self._is_connected:
            return False
        if isinstance(self._connection, ssl.SSLSocket) and self._connection.pending():
            return True
        woken = dict(self._poll.poll(_POLL_MILLISECONDS if self.event_queue.empty() else 0))
        if woken.pop(self._outgoing.wake_reader.fileno(), None):
            self._outgoing.wake_reader.recv(4096)
        return bool(woken)

    def recv(self, nr_bytes: int) -> bytearray:
        """pynetdicom asks for a PDU's head, then for its body. An OSError drops the connection."""
        if nr_bytes > MAX_PDU_BYTES:
            raise ConnectionAbortedError("the PDU is too long")
        if self._at_head:
            self._divert_fragments()
        self._at_head = not self._at_head
        self._look_ahead(nr_bytes)
        data, self._ahead = self._ahead[:nr_bytes], self._ahead[nr_bytes:]
        return data

    def dispose(self) -> None:
        self._outgoing.close()

    def _divert_fragments(self) -> None:
        """The middle of a data set goes straight to its file: pynetdicom would copy it six times.

        It still gets a PDU now and then, for only between PDUs can it send or abort.
        """
        until = time.monotonic() + _DIVERT_SECONDS
        while self._expects_data() and time.monotonic() < until:
            if not (data := self._read_fragments(until)):
                return
            self._receiver.receive_fragment(data)
            self.assoc.dul._idle_timer.restart()  # as pynetdicom does for the PDUs that it reads

    def _read_fragments(self, until: float) -> memoryview:
        """As many as fit the buffer. Each is read together with the heads of the next."""
        filled = 0
        while (size := self._next_fragment_size()) and filled + size <= MAX_PDU_BYTES:
            self._ahead.clear()
            space = self._buffer[filled : filled + size + _HEADS_BYTES]
            if (count := self._fill(space, size)) < size:
                break  # the peer has gone, as pynetdicom will find
            self._ahead += space[size:count]
            filled += size
            if time.monotonic() >= until:
                break
        return self._buffer[:filled]

    def _next_fragment_size(self) -> int:
        """0 unless the next PDU is one fragment of a data set, and not its last."""
        if not self._look_ahead(_PDU_HEAD.size):
            return 0
        kind, length = _PDU_HEAD.unpack_from(self._ahead)
        if kind != _P_DATA or not _ITEM_HEAD.size < length <= MAX_PDU_BYTES:
            return 0
        if not self._look_ahead(_HEADS_BYTES):
            return 0
        item = _ITEM_HEAD.unpack_from(self._ahead, _PDU_HEAD.size)
        return int(length - _ITEM_HEAD.size) if item == (length - 4, _MORE_DATA) else 0

    @cached_property
    def _buffer(self) -> memoryview:
        return memoryview(bytearray(MAX_PDU_BYTES + _HEADS_BYTES))

    def _expects_data(self) -> bool:
        transferring = self.assoc.dul.state_machine.current_state == "Sta6"
        return transferring and self.event_queue.empty() and self._receiver.within_data_set

    def _look_ahead(self, size: int) -> bool:
        """False if the connection ends before so many bytes are in hand."""
        if (missing := size - len(self._ahead)) > 0:
            more = memoryview(bytearray(missing))
            self._ahead += more[: self._fill(more, missing)]
        return len(self._ahead) >= size

    def _fill(self, space: memoryview, least: int) -> int:
        allowed = self._idle_seconds if self.assoc.is_established else GREETING_SECONDS
        deadline, filled = time.monotonic() + min(allowed, self._idle_seconds), 0
        while filled < least:
            self._connection.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (count := self._connection.recv_into(space[filled:])):
                break
            filled += count
        return filled


class _WakingQueue(queue.Queue[Any]):
    """Makes `wake_reader` readable whenever something is put."""

    def __init__(self) -> None:
        super().__init__()
        self.wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)

    def _put(self, item: Any) -> None:
        super()._put(item)
        with suppress(OSError):
            self._wake_writer.send(b"!")

    def close(self) -> None:
        self.wake_reader.close()
        self._wake_writer.close()
