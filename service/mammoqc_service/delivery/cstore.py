"""Sending by C-STORE, over one association for as long as items are due."""

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammoqc_service.delivery import objects
from mammoqc_service.delivery.objects import SOP_CLASSES
from mammoqc_service.delivery.transport import (
    CONNECT_SECONDS,
    AbortableSocket,
    OutgoingItem,
    Refused,
    Unreachable,
)
from mammoqc_service.dicom.client import Client, Failure, NotAssociated
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Peer

TRANSFER_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
_SUCCESS, _DUPLICATE = 0x0000, 0x0111
_WARNINGS = {0x0001, 0x0107, 0x0116, *range(0xB000, 0xC000)}  # PS3.7 annex C
STORED = {_SUCCESS, _DUPLICATE, *_WARNINGS}
_OUT_OF_RESOURCES = range(0xA700, 0xA800)


def new_client(peer: Peer, settings: Settings, abortable: AbortableSocket) -> Client:
    seconds = settings.delivery_timeout_seconds
    return Client(
        settings.ae_title,
        peer,
        tls=settings.delivery_tls() if settings.pacs_tls else None,
        connect_seconds=min(seconds, CONNECT_SECONDS),
        idle_seconds=seconds,
        on_connection=abortable.attach,
    )


class CStore:
    def __init__(self, peer: Peer, settings: Settings, abortable: AbortableSocket) -> None:
        self._abortable, self._client = abortable, new_client(peer, settings, abortable)
        self._explanations: dict[Failure, str] = {
            "unknown_host": "its host name cannot be resolved",
            "no_connection": f"no connection{', or no trusted TLS' if settings.pacs_tls else ''}",
            "rejected": "it rejected the association: check both AE titles",
            "no_context": "it accepts none of the SOP classes",
            "aborted": "the association was aborted",
        }

    def send(self, outgoing: OutgoingItem) -> None:
        if not self._client.is_associated:
            self._associate()
        sop_class = SOP_CLASSES[outgoing.item.kind]
        if not self._client.accepts(sop_class):
            raise Refused(f"it does not accept {sop_class.name}")
        if (status := self._client.store(objects.build(outgoing))) is None:
            self._abortable.abort()
            self._client.release()
            raise Unreachable("the association ended without an answer")
        if status not in STORED:
            fault = Unreachable if status in _OUT_OF_RESOURCES else Refused
            raise fault(f"it answered with the status {status:04X}")

    def check(self) -> None:
        self._associate()

    def close(self) -> None:
        self._client.release()

    def _associate(self) -> None:
        try:
            self._client.associate([(one, TRANSFER_SYNTAXES) for one in SOP_CLASSES.values()])
        except NotAssociated as error:
            raise Unreachable(self._explanations[error.failure]) from None
