"""A server for C-ECHO and C-STORE. Each connection gets its thread before anything can block."""

import socket
import ssl
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from threading import Lock, Semaphore, Thread
from typing import Any, Protocol, cast

from pydicom.uid import UID
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import A_ASSOCIATE, SOPClassCommonExtendedNegotiation
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import AddressInformation

from mammoqc_service.dicom import contexts
from mammoqc_service.dicom.receiving import Receiver, Store
from mammoqc_service.dicom.transport import MAX_PDU_BYTES, BoundedSocket
from mammoqc_service.runtime.network import GREETING_SECONDS
from mammoqc_service.settings import admits

_SPARE_CONNECTIONS = 256  # for those that have not asked for an association yet
_QUIET_SECONDS = 1  # while draining, an association this long without an image is ended


@dataclass(frozen=True, kw_only=True)
class Limits:
    """An empty list of addresses or titles admits all."""

    addresses: Sequence[IPv4Network | IPv6Network] = ()
    calling_titles: Collection[str] = ()
    check_called_title: bool
    associations: int
    idle_seconds: float
    drain_seconds: float


class Refused(Protocol):
    def __call__(self, cause: str, **fields: object) -> None:
        """Is told of each connection or association that is refused."""


class StorageServer:
    def __init__(
        self,
        port: socket.socket,
        title: str,
        store: Store[Any],
        limits: Limits,
        tls: ssl.SSLContext | None,
        refused: Refused = lambda cause, **fields: None,
    ) -> None:
        self._port, self._store, self._limits = port, store, limits
        self._tls, self._refused = tls, refused
        ae = self._ae = AE(title)
        ae.maximum_associations = limits.associations + _SPARE_CONNECTIONS
        ae.acse_timeout = min(GREETING_SECONDS, limits.idle_seconds)
        ae.network_timeout = limits.idle_seconds
        self._connections = Semaphore(ae.maximum_associations)
        self._admitted: set[Association] = set()
        self._admitting = Lock()
        self._closed_at: float | None = None

    def start(self) -> None:
        Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._closed_at = time.monotonic()
        with suppress(OSError):
            self._port.shutdown(socket.SHUT_RDWR)
        self._port.close()

    def join(self) -> None:
        """Open associations go on while they send images, up to the end of the drain time."""
        deadline = (self._closed_at or 0) + self._limits.drain_seconds
        last_busy = time.monotonic()
        while (admitted := self._admitted.copy()) and time.monotonic() < deadline:
            if any(cast(Receiver, assoc.dimse).unanswered for assoc in admitted):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _QUIET_SECONDS:
                return
            time.sleep(0.05)

    def _accept(self) -> None:
        while self._closed_at is None:
            try:
                connection, peer = self._port.accept()
            except OSError:  # closed, or out of descriptors for the moment
                time.sleep(0.1)
                continue
            if not admits(self._limits.addresses, peer[0]):
                self._refused("address", address=peer[0])
            elif not self._connections.acquire(blocking=False):
                self._refused("connections", address=peer[0])
            else:
                with suppress(RuntimeError):  # out of threads, which must not end this loop
                    Thread(target=self._serve, args=[connection, peer], daemon=True).start()
                    continue
                self._connections.release()
            connection.close()

    def _serve(self, connection: socket.socket, peer: Any) -> None:
        try:
            connection.settimeout(self._ae.acse_timeout)
            if not connection.recv(1, socket.MSG_PEEK):
                return  # a health probe
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._associate(connection, peer)
        except ssl.SSLError as error:
            self._refused("tls", address=peer[0], reason=error.reason)
        except OSError:
            pass  # silent for too long, or gone
        finally:
            connection.close()
            self._connections.release()

    def _associate(self, connection: socket.socket, peer: Any) -> None:
        assoc = Association(self._ae, "acceptor")
        assoc.dul.daemon = True
        receiver = Receiver(assoc, self._store)
        transport = BoundedSocket(assoc, connection, receiver, self._limits.idle_seconds)
        assoc.set_socket(transport)
        assoc.acceptor.maximum_length = MAX_PDU_BYTES
        assoc.acceptor.ae_title = self._ae.ae_title
        assoc.acceptor.address_info = AddressInformation.from_tuple(connection.getsockname())
        assoc.requestor.address_info = AddressInformation.from_tuple(peer)
        assoc.bind(evt.EVT_REQUESTED, self._on_request)
        assoc.bind(evt.EVT_SOP_COMMON, _treat_as_storage)
        try:
            assoc.start()
            assoc.join()
            assoc.kill()
        finally:
            self._admitted.discard(assoc)
            transport.dispose()
            receiver.discard_unanswered()

    def _on_request(self, event: evt.Event) -> None:
        assoc, limits = event.assoc, self._limits
        request = cast(A_ASSOCIATE, assoc.requestor.primitive)
        with self._admitting:
            if limits.calling_titles and request.calling_ae_title not in limits.calling_titles:
                cause, answer = "calling_ae", (1, 1, 3)
            elif limits.check_called_title and request.called_ae_title != self._ae.ae_title.strip():
                cause, answer = "called_ae", (1, 1, 7)
            elif len(self._admitted) >= limits.associations or self._closed_at:
                cause, answer = "associations", (2, 3, 2)  # try again later
            else:
                # Until this is set no context is accepted, so an error here lets nothing in.
                proposed = request.presentation_context_definition_list
                assoc.acceptor.supported_contexts = contexts.supported(proposed)
                self._admitted.add(assoc)
                return
        titles = {"calling_ae": request.calling_ae_title, "called_ae": request.called_ae_title}
        self._refused(cause, address=assoc.requestor.address, **titles)
        assoc.acse.send_reject(*answer)


def _treat_as_storage(event: evt.Event) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """Have pynetdicom hand over private and retired classes too, which it does not know."""
    items = {}
    for context in event.assoc.acceptor.supported_contexts:
        if (sop_class := context.abstract_syntax) and sop_class != contexts.VERIFICATION:
            item = items[sop_class] = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = sop_class, UID(StorageServiceClass.uid)
    return items
