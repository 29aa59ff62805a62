"""Sending by C-STORE, over one association for as long as items are due."""

import socket
from typing import Any

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider

from mammoqc_service.delivery import objects
from mammoqc_service.delivery.transport import (
    CONNECT_SECONDS,
    AbortableSocket,
    OutgoingItem,
    Refused,
    Unreachable,
)
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Peer

TRANSFER_SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
STORED = (0x0000, 0xB000, 0xB006, 0xB007, 0x0111)  # success, three warnings, and a duplicate
_OUT_OF_RESOURCES = range(0xA700, 0xA800)


class _Responses(DIMSEServiceProvider):
    def get_msg(self, block: bool = False) -> Any:
        """Only the association's own thread does not block. If late, it would drop our response."""
        return super().get_msg(block) if block else (None, None)


class CStore:
    def __init__(self, peer: Peer, settings: Settings, abortable: AbortableSocket) -> None:
        self._peer, self._abortable = peer, abortable
        self._tls = (settings.delivery_tls(), peer.host) if settings.pacs_tls else None
        self._association: Association | None = None
        self._connected = False
        ae = self._ae = AE(settings.ae_title)
        seconds = settings.delivery_timeout_seconds
        ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = seconds
        ae.connection_timeout = min(seconds, CONNECT_SECONDS)
        for sop_class in objects.SOP_CLASSES.values():
            ae.add_requested_context(sop_class, [*TRANSFER_SYNTAXES])

    def send(self, outgoing: OutgoingItem) -> None:
        if not (self._association and self._association.is_established):
            self._association = self._associate()
        sop_class = objects.SOP_CLASSES[outgoing.item.kind]
        if sop_class not in (each.abstract_syntax for each in self._association.accepted_contexts):
            raise Refused(f"it does not accept {sop_class.name}")
        ds = objects.build(outgoing)
        try:
            status = self._association.send_c_store(ds).get("Status")
        except RuntimeError:  # the association has ended meanwhile
            status = None
        if status is None:
            self._abortable.abort()
            self._association = None
            raise Unreachable("the association ended without an answer")
        if status not in STORED:
            fault = Unreachable if status in _OUT_OF_RESOURCES else Refused
            raise fault(f"it answered with the status {status:04X}")

    def close(self) -> None:
        if association := self._association:
            self._association = None
            association.release()

    def _associate(self) -> Association:
        self._connected = False
        try:
            association = self._ae.associate(
                self._peer.host,
                self._peer.port,
                ae_title=self._peer.title,
                tls_args=self._tls,
                evt_handlers=[(evt.EVT_CONN_OPEN, self._on_connection)],
            )
        except OSError:
            raise Unreachable("its host name cannot be resolved") from None
        if association.is_established:
            return association
        if not self._connected:
            raise Unreachable(f"no connection{', or no trusted TLS' if self._tls else ''}")
        if association.is_rejected:
            raise Unreachable("it rejected the association: check both AE titles")
        if association.rejected_contexts:
            raise Unreachable("it accepts none of the SOP classes")
        raise Unreachable("the association was aborted")

    def _on_connection(self, event: evt.Event) -> None:
        self._connected = True
        event.assoc.dimse = _Responses(event.assoc)
        if (transport := event.assoc.dul.socket) and transport.socket:
            self._abortable.attach(transport.socket)
            transport.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
