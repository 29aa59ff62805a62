"""Data sets go to a file as they arrive, undecoded, and are never whole in memory."""

import queue
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Generic, Protocol, TypeVar, cast

from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import create_file_meta, encode_file_meta
from pynetdicom.pdu_primitives import P_DATA

from mammoqc_service.errors import TooLarge, Unavailable

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_COMMAND_BYTES = 1 << 16
_MOST_UNANSWERED = 16
_INVALID_PDU = "Evt19"  # the state machine answers it with an A-ABORT


class Writable(Protocol):
    def write(self, data: bytes) -> None:
        """May raise Unavailable or TooLarge. The rest of the data set is then dropped."""

    def close(self) -> None:
        """Called once the request is answered or abandoned."""


File = TypeVar("File", bound=Writable)


@dataclass(frozen=True)
class Caller:
    title: str
    address: str | None


@dataclass(frozen=True)
class Status:
    code: int
    comment: str | None = None


class Store(Protocol[File]):
    """Where the instances of C-STORE requests go."""

    @property
    def largest_bytes(self) -> int:
        """An association is aborted if a data set goes on for twice as long."""

    def open(self) -> File: ...

    def store(self, received: Callable[[], File], caller: Caller) -> Status:
        """`received` returns the whole file, or raises what opening or writing it raised."""

    def aborted(self, error: Exception) -> None:
        """The peer broke the protocol. The error's text can quote what it sent."""


class Receiver(DIMSEServiceProvider):
    """Replaces an association's own message handling. Without a `store`, it takes no instances."""

    def __init__(self, assoc: Association, store: Store[Any] | None) -> None:
        super().__init__(assoc)
        self._store, self._broken = store, False
        self.unanswered: list[_DataSet[Any]] = []
        assoc.dimse = self
        assoc.bind(evt.EVT_C_STORE, self._on_store)

    @property
    def within_data_set(self) -> bool:
        return not self._broken and isinstance(getattr(self.message, "data_set", None), _DataSet)

    def receive_primitive(self, primitive: P_DATA) -> None:
        if not self._broken:
            with self._aborting():
                for item in primitive.presentation_data_value_list:  # a PDU can hold two messages
                    self._receive(item)

    def receive_fragment(self, data: memoryview) -> None:
        """More of the data set that is coming in, and not the last. `data` is then used again."""
        assert self.message is not None
        assert self.message.data_set is not None
        with self._aborting():
            self.message.data_set.write(data)

    def get_msg(self, block: bool = False) -> Any:
        """Waits briefly, where pynetdicom would ask a thousand times a second."""
        try:
            return self.msg_queue.get(timeout=0.02)
        except queue.Empty:
            return None, None

    def discard_unanswered(self) -> None:
        for data_set in self.unanswered:
            data_set.discard()

    def _on_store(self, event: evt.Event) -> Dataset:
        data_set, peer = cast(C_STORE, event.request).DataSet, event.assoc.remote
        status = Status(CANNOT_UNDERSTAND, "the request has no data set")
        if self._store and isinstance(data_set, _DataSet):
            caller = Caller(peer["ae_title"], peer["address"])
            try:
                status = self._store.store(data_set.received, caller)
            finally:
                data_set.discard()
                self.unanswered.remove(data_set)
        response = Dataset()
        response.Status = status.code
        if status.comment:
            response.ErrorComment = status.comment[:64]
        return response

    @contextmanager
    def _aborting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._store:
                self._store.aborted(error)
            self._broken = True
            if self.assoc.is_acceptor:
                self.dul.event_queue.put(_INVALID_PDU)
            else:
                self.msg_queue.put((None, None))  # the request then gets no answer, and aborts

    def _receive(self, item: tuple[int, bytes]) -> None:
        if self.message is None:
            self.message = DIMSEMessage()
        message, is_command = self.message, item[1][0] & 1
        if not is_command and not isinstance(message.data_set, _DataSet):
            if self._store and isinstance(message, C_STORE_RQ):
                message.data_set = _DataSet(self._store, self._file_start(message))
                self.unanswered.append(message.data_set)
            elif self.assoc.is_acceptor or isinstance(message, C_STORE_RQ):
                raise ValueError("a data set came that nothing here takes")
        requests = self.msg_queue.qsize() if self.assoc.is_acceptor else 0  # else: responses
        if max(len(self.unanswered), requests) > _MOST_UNANSWERED:
            raise ValueError("requests come without waiting for their answers")
        if is_command and message.encoded_command_set.tell() + len(item[1]) > _COMMAND_BYTES:
            raise ValueError("the command is too long")
        single = P_DATA()
        single.presentation_data_value_list.append(item)
        super().receive_primitive(single)

    def _file_start(self, message: DIMSEMessage) -> bytes:
        contexts = {context.context_id: context for context in self.assoc.accepted_contexts}
        meta = create_file_meta(
            sop_class_uid=message.command_set.AffectedSOPClassUID,
            sop_instance_uid=message.command_set.AffectedSOPInstanceUID,
            transfer_syntax=contexts[message.context_id].transfer_syntax[0],
        )
        return bytes(128) + b"DICM" + encode_file_meta(meta)


class ResponseReceiver(Receiver):
    """For an association that we requested. It waits for responses until the peer is idle.

    `last_activity` gives the monotonic time of other signs of work, such as instances arriving.
    """

    def __init__(
        self,
        assoc: Association,
        store: Store[Any] | None,
        idle_seconds: float,
        last_activity: Callable[[], float],
    ) -> None:
        super().__init__(assoc, store)
        self._idle_seconds, self._last_activity = idle_seconds, last_activity

    def get_msg(self, block: bool = False) -> Any:
        # Only the association's own thread asks without blocking. It should pause during a
        # request, but it can wake late, and would then take a response and drop it.
        asked_at = time.monotonic()
        while (
            block and time.monotonic() - max(asked_at, self._last_activity()) < self._idle_seconds
        ):
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=0.2)
        return None, None


class _DataSet(BytesIO, Generic[File]):
    """Replaces pynetdicom's buffer, and writes to a file of the store."""

    def __init__(self, store: Store[File], start: bytes) -> None:
        super().__init__()
        self._store, self._size = store, 0
        self._file: File | None = None
        self._refusal: Unavailable | TooLarge | None = None
        with self._noting_refusal():
            self._file = store.open()
            self._file.write(start)

    def write(self, data: Any) -> int:
        self._size += len(data)
        if self._size > 2 * self._store.largest_bytes:
            raise TooLarge("the data set does not end")
        if self._file:
            with self._noting_refusal():
                self._file.write(data)
        return len(data)

    def received(self) -> File:
        if self._refusal:
            raise self._refusal
        assert self._file is not None
        return self._file

    def discard(self) -> None:
        if file := self._file:
            self._file = None
            file.close()

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except (Unavailable, TooLarge) as refusal:
            self._refusal = refusal
            self.discard()
