"""Data sets go to disk as they arrive, undecoded, and never lie whole in memory."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from pydicom.dataset import FileMetaDataset
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import C_STORE_RQ, DIMSEMessage
from pynetdicom.dsutils import encode_file_meta
from pynetdicom.pdu_primitives import P_DATA

from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Incoming
from mammoqc_service.runtime import logs
from mammoqc_service.settings import MB
from mammoqc_service.store.storage import Storage

_COMMAND_BYTES = 1 << 16
_MOST_UNANSWERED = 16
_INVALID_PDU = "Evt19"  # the state machine answers it with an A-ABORT


class DataSet(BytesIO):
    """Stands in for pynetdicom's buffer. After a refusal it drops what still comes."""

    def __init__(self, assoc: Association, message: DIMSEMessage, storage: Storage) -> None:
        super().__init__()
        self._assoc, self._message, self._storage = assoc, message, storage
        self._incoming: Incoming | None = None
        self._refusal: Unavailable | TooLarge | None = None
        self._size = 0

    def write(self, data: Any) -> int:
        self._size += len(data)
        if self._size > 2 * self._storage.settings.max_image_mb * MB:
            raise TooLarge("the data set does not end")
        if self._refusal is None:
            try:
                self._open().write(data)
            except (Unavailable, TooLarge) as refusal:
                self._refusal = refusal
                self.discard()
        return len(data)

    def received(self) -> Incoming:
        if self._refusal:
            raise self._refusal
        return self._open()

    def discard(self) -> None:
        if self._incoming:
            self._incoming.close()
            self._incoming = None

    def _open(self) -> Incoming:
        if self._incoming is None:
            start = bytes(128) + b"DICM" + encode_file_meta(self._file_meta())
            self._incoming = Incoming(self._storage)
            self._incoming.write(start)
        return self._incoming

    def _file_meta(self) -> FileMetaDataset:
        if not isinstance(self._message, C_STORE_RQ):
            raise ValueError("a data set came without a C-STORE request")
        contexts = {context.context_id: context for context in self._assoc.accepted_contexts}
        meta = FileMetaDataset()
        meta.MediaStorageSOPClassUID = self._message.command_set.AffectedSOPClassUID
        meta.MediaStorageSOPInstanceUID = self._message.command_set.AffectedSOPInstanceUID
        meta.TransferSyntaxUID = contexts[self._message.context_id].transfer_syntax[0]
        meta.ImplementationClassUID = PYNETDICOM_IMPLEMENTATION_UID
        return meta


class Receiver(DIMSEServiceProvider):
    def __init__(self, assoc: Association, storage: Storage) -> None:
        super().__init__(assoc)
        self._storage = storage
        self.unanswered: list[DataSet] = []
        self._broken = False

    @property
    def within_data_set(self) -> bool:
        return not self._broken and isinstance(getattr(self.message, "data_set", None), DataSet)

    def receive_primitive(self, primitive: P_DATA) -> None:
        if not self._broken:
            with self._aborting():
                for item in primitive.presentation_data_value_list:  # a PDU can hold two messages
                    self._receive(item)

    def receive_fragment(self, data: bytearray) -> None:
        """More of the data set that is coming in, and not the last."""
        assert self.message is not None
        assert self.message.data_set is not None
        with self._aborting():
            self.message.data_set.write(data)

    def get_msg(self, block: bool = False) -> Any:
        """Naps, where pynetdicom would ask a thousand times a second."""
        try:
            return self.msg_queue.get(timeout=0.02)
        except queue.Empty:
            return None, None

    def forget(self, data_set: DataSet) -> None:
        data_set.discard()
        self.unanswered.remove(data_set)

    @contextmanager
    def _aborting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logs.warning("association_aborted", error=type(error).__name__)
            self._storage.count_refusal("dicom", "protocol")
            self._broken = True
            self.dul.event_queue.put(_INVALID_PDU)

    def _receive(self, item: tuple[int, bytes]) -> None:
        if self.message is None:
            self.message = DIMSEMessage()
        message = self.message
        is_command = item[1][0] & 1
        if not is_command and not isinstance(message.data_set, DataSet):
            message.data_set = DataSet(self.assoc, message, self._storage)
            self.unanswered.append(message.data_set)
        if max(len(self.unanswered), self.msg_queue.qsize()) > _MOST_UNANSWERED:
            raise ValueError("requests come without waiting for their answers")
        if is_command and message.encoded_command_set.tell() + len(item[1]) > _COMMAND_BYTES:
            raise ValueError("the command is too long")
        single = P_DATA()
        single.presentation_data_value_list.append(item)
        super().receive_primitive(single)
