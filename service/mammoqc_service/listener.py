"""Accepts connections, and gives each its own thread before anything can block."""

import socket
import ssl
import time
from contextlib import suppress
from threading import Lock, Semaphore, Thread
from typing import Any, cast

from pydicom.dataset import Dataset
from pydicom.uid import UID
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import A_ASSOCIATE, SOPClassCommonExtendedNegotiation
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import AddressInformation

from mammoqc_service.dicom import contexts
from mammoqc_service.dicom.receiving import DataSet, Receiver
from mammoqc_service.dicom.transport import MAX_PDU_BYTES, BoundedSocket
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Intake, Origin
from mammoqc_service.runtime import logs
from mammoqc_service.runtime.network import GREETING_SECONDS, tls_context
from mammoqc_service.settings import admits
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.jobs import Priority

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_SPARE_CONNECTIONS = 256  # for those that have not asked for an association yet
_QUIET_SECONDS = 1  # while draining, an association this long without an image is ended


class Listener:
    def __init__(self, port: socket.socket, intake: Intake) -> None:
        self._port, self._intake = port, intake
        settings = self._settings = intake.storage.settings
        self._tls = tls_context(
            settings.dicom_tls_cert, settings.dicom_tls_key, settings.dicom_tls_client_ca
        )
        ae = self._ae = AE(settings.ae_title)
        ae.maximum_associations = settings.max_associations + _SPARE_CONNECTIONS
        ae.acse_timeout = min(GREETING_SECONDS, settings.idle_seconds)
        ae.network_timeout = settings.idle_seconds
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
        deadline = (self._closed_at or 0) + self._settings.drain_seconds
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
            if not admits(self._settings.dicom_allowed_addresses, peer[0]):
                self._refuse("address", address=peer[0])
            elif not self._connections.acquire(blocking=False):
                self._refuse("connections", address=peer[0])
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
            self._refuse("tls", address=peer[0], reason=error.reason)
        except OSError:
            pass  # silent for too long, or gone
        finally:
            connection.close()
            self._connections.release()

    def _associate(self, connection: socket.socket, peer: Any) -> None:
        assoc = Association(self._ae, "acceptor")
        assoc.dul.daemon = True
        receiver = assoc.dimse = Receiver(assoc, self._intake.storage)
        transport = BoundedSocket(assoc, connection, receiver, self._settings.idle_seconds)
        assoc.set_socket(transport)
        assoc.acceptor.maximum_length = MAX_PDU_BYTES
        assoc.acceptor.ae_title = self._settings.ae_title
        assoc.acceptor.address_info = AddressInformation.from_tuple(connection.getsockname())
        assoc.requestor.address_info = AddressInformation.from_tuple(peer)
        assoc.bind(evt.EVT_REQUESTED, self._on_request)
        assoc.bind(evt.EVT_SOP_COMMON, _treat_as_storage)
        assoc.bind(evt.EVT_C_STORE, self._on_store)
        try:
            assoc.start()
            assoc.join()
            assoc.kill()
        finally:
            self._admitted.discard(assoc)
            transport.dispose()
            for data_set in receiver.unanswered:
                data_set.discard()

    def _on_request(self, event: evt.Event) -> None:
        assoc, settings = event.assoc, self._settings
        request = cast(A_ASSOCIATE, assoc.requestor.primitive)
        with self._admitting:
            if settings.allowed_aes and request.calling_ae_title not in settings.allowed_aes:
                cause, answer = "calling_ae", (1, 1, 3)
            elif settings.allowed_aes and request.called_ae_title != settings.ae_title:
                cause, answer = "called_ae", (1, 1, 7)
            elif len(self._admitted) >= settings.max_associations or self._closed_at:
                cause, answer = "associations", (2, 3, 2)  # try again later
            else:
                # Until this is set no context is accepted, so an error here lets nothing in.
                proposed = request.presentation_context_definition_list
                assoc.acceptor.supported_contexts = contexts.supported(proposed)
                self._admitted.add(assoc)
                return
        titles = {"calling_ae": request.calling_ae_title, "called_ae": request.called_ae_title}
        self._refuse(cause, address=assoc.requestor.address, **titles)
        assoc.acse.send_reject(*answer)

    def _on_store(self, event: evt.Event) -> Dataset:
        peer, data_set = event.assoc.requestor, cast(C_STORE, event.request).DataSet
        priority = Priority.BULK if peer.ae_title in self._settings.bulk_aes else Priority.LIVE
        origin = Origin("dicom", Actor(f"ae:{peer.ae_title}", peer.address), priority)
        if not isinstance(data_set, DataSet):
            return _status(CANNOT_UNDERSTAND, "the request has no data set")
        try:
            self._intake.accept(data_set.received(), origin)
        except Unavailable as error:
            self._refuse(error.cause, calling_ae=peer.ae_title, error=str(error))
            return _status(OUT_OF_RESOURCES, str(error))
        except TooLarge as error:
            self._refuse("too_large", calling_ae=peer.ae_title)
            return _status(CANNOT_UNDERSTAND, str(error))
        except Exception as error:
            logs.failure("store_failed", error, calling_ae=peer.ae_title)
            return _status(OUT_OF_RESOURCES, "the image could not be stored")
        finally:
            cast(Receiver, event.assoc.dimse).forget(data_set)
        return _status(SUCCESS)

    def _refuse(self, cause: str, **fields: object) -> None:
        self._intake.storage.count_refusal("dicom", cause)
        logs.warning("refused", route="dicom", cause=cause, **fields)


def _treat_as_storage(event: evt.Event) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """Have pynetdicom hand over private and retired classes too, which it does not know."""
    items = {}
    for context in event.assoc.acceptor.supported_contexts:
        if (sop_class := context.abstract_syntax) and sop_class != contexts.VERIFICATION:
            item = items[sop_class] = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = sop_class, UID(StorageServiceClass.uid)
    return items


def _status(code: int, comment: str | None = None) -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment[:64]
    return status
