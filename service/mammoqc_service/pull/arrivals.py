"""Receiving what a retrieval sends. Each instance goes to a file as it arrives."""

import queue
import socket
import ssl
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import Any, cast

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode_file_meta
from pynetdicom.pdu_primitives import P_DATA
from pynetdicom.transport import AssociationSocket

from mammoqc_service.dicom.identity import Identity, identity_of

STORED, NOT_ASKED_FOR, NOT_WRITTEN = 0x0000, 0x0124, 0xA700
LARGEST_BYTES = 2048 << 20


@dataclass(frozen=True)
class Arrival:
    path: Path
    identity: Identity


class Arrivals:
    def __init__(self, folder: Path, idle_seconds: float) -> None:
        self.folder, self.idle_seconds = folder, idle_seconds
        self.heard_at = 0.0
        self.disk_error: OSError | None = None
        self._expected: tuple[Callable[[Identity], bool], list[Arrival]] | None = None
        folder.mkdir(mode=0o700, exist_ok=True)
        self._clear()

    @property
    def is_expecting(self) -> bool:
        return self._expected is not None

    @contextmanager
    def expecting(self, is_asked_for: Callable[[Identity], bool]) -> Iterator[list[Arrival]]:
        """A list that fills as instances arrive. Their files are deleted when the block ends."""
        arrived: list[Arrival] = []
        self._expected = is_asked_for, arrived
        try:
            yield arrived
        finally:
            self._expected = None
            self._clear()
        if self.disk_error:
            raise self.disk_error

    def handlers(self, server_tls: ssl.SSLContext | None = None) -> list[Any]:
        return [(evt.EVT_CONN_OPEN, self._on_open, [server_tls]), (evt.EVT_C_STORE, self._on_store)]

    def _on_open(self, event: evt.Event, server_tls: ssl.SSLContext | None) -> None:
        event.assoc.dimse = _Messages(event.assoc, self)
        transport = cast(AssociationSocket, event.assoc.dul.socket)
        connection = cast(socket.socket, transport.socket)
        connection.settimeout(self.idle_seconds)  # or half a PDU is waited for without end
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if server_tls:  # here, because pynetdicom would shake hands in its accept loop
            with suppress(OSError):  # which leaves the socket closed
                transport.socket = server_tls.wrap_socket(connection, server_side=True)

    def _on_store(self, event: evt.Event) -> int:
        file, expected = cast(C_STORE, event.request).DataSet, self._expected
        if not (expected and isinstance(file, _File)):
            return NOT_ASKED_FOR
        if not file.whole:
            return NOT_WRITTEN
        is_asked_for, arrived = expected
        identity = identity_of(file.path)
        if not (identity.instance and is_asked_for(identity)):
            file.path.unlink()
            return NOT_ASKED_FOR
        arrived.append(Arrival(file.path, identity))
        return STORED

    def _clear(self) -> None:
        for path in self.folder.iterdir():
            path.unlink(missing_ok=True)


class _File(BytesIO):
    """Stands in for pynetdicom's buffer, and writes the data set on as it came."""

    def __init__(self, arrivals: Arrivals, start: bytes) -> None:
        super().__init__()
        self._arrivals, self.path = arrivals, arrivals.folder / uuid.uuid4().hex
        self.whole = arrivals.is_expecting
        self._append(start, "xb")

    def write(self, data: Any) -> int:
        self._append(data, "r+b")
        return len(data)

    def _append(self, data: bytes, mode: str) -> None:
        if not self.whole:
            return
        self._arrivals.heard_at = time.monotonic()
        try:
            with self.path.open(mode) as file:
                self.whole = file.seek(0, SEEK_END) + file.write(data) <= LARGEST_BYTES
        except FileNotFoundError:  # its retrieval has ended
            self.whole = False
        except OSError as error:
            self.whole, self._arrivals.disk_error = False, error


class _Messages(DIMSEServiceProvider):
    def __init__(self, assoc: Association, arrivals: Arrivals) -> None:
        super().__init__(assoc)
        self._arrivals = arrivals

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for item in primitive.presentation_data_value_list:  # one PDU can hold two messages
                self._receive(item)
        except Exception:  # its text could quote the message
            self.dul.event_queue.put("Evt19")  # an invalid PDU, which aborts the association

    def get_msg(self, block: bool = False) -> Any:
        if self.assoc.is_acceptor:
            return super().get_msg(block)
        # Only the association's own thread asks without blocking. It is meant to pause during a
        # request, but can wake late and would then take a response and drop it: a study unseen.
        asked_at, arrivals = time.monotonic(), self._arrivals
        while block and time.monotonic() - max(asked_at, arrivals.heard_at) < arrivals.idle_seconds:
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=0.2)
        return None, None

    def _receive(self, item: tuple[int, bytes]) -> None:
        message, is_command = self.message, item[1][0] & 1
        storing = isinstance(message, C_STORE_RQ) and not is_command
        if message and storing and not isinstance(message.data_set, _File):
            context = next(c for c in self.assoc.accepted_contexts if c.context_id == item[0])
            meta = create_file_meta(
                sop_class_uid=message.command_set.AffectedSOPClassUID,
                sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
                transfer_syntax=context.transfer_syntax[0],
            )
            message.data_set = _File(self._arrivals, bytes(128) + b"DICM" + encode_file_meta(meta))
        single = P_DATA()
        single.presentation_data_value_list.append(item)
        super().receive_primitive(single)
