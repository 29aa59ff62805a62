"""The service's way in by C-STORE."""

import socket
from collections.abc import Callable

from mammoqc_service.dicom.receiving import (
    CANNOT_UNDERSTAND,
    OUT_OF_RESOURCES,
    SUCCESS,
    Caller,
    Status,
)
from mammoqc_service.dicom.server import Limits, StorageServer
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Incoming, Intake, Origin
from mammoqc_service.runtime import logs
from mammoqc_service.runtime.network import tls_context
from mammoqc_service.settings import MB
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.jobs import Priority


class Listener(StorageServer):
    def __init__(self, port: socket.socket, intake: Intake) -> None:
        settings, store = intake.storage.settings, _IntakeStore(intake)
        limits = Limits(
            addresses=settings.dicom_allowed_addresses,
            calling_titles=settings.allowed_aes,
            check_called_title=bool(settings.allowed_aes),
            associations=settings.max_associations,
            idle_seconds=settings.idle_seconds,
            drain_seconds=settings.drain_seconds,
        )
        tls = tls_context(
            settings.dicom_tls_cert, settings.dicom_tls_key, settings.dicom_tls_client_ca
        )
        super().__init__(port, settings.ae_title, store, limits, tls, store.refused)


class _IntakeStore:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._storage = intake, intake.storage
        self.largest_bytes = intake.storage.settings.max_image_mb * MB

    def open(self) -> Incoming:
        return Incoming(self._storage)

    def store(self, received: Callable[[], Incoming], caller: Caller) -> Status:
        bulk = caller.title in self._storage.settings.bulk_aes
        actor = Actor(f"ae:{caller.title}", caller.address)
        origin = Origin("dicom", actor, Priority.BULK if bulk else Priority.LIVE)
        try:
            self._intake.accept(received(), origin)
        except Unavailable as error:
            self.refused(error.cause, calling_ae=caller.title, error=str(error))
            return Status(OUT_OF_RESOURCES, str(error))
        except TooLarge as error:
            self.refused("too_large", calling_ae=caller.title)
            return Status(CANNOT_UNDERSTAND, str(error))
        except Exception as error:
            logs.failure("store_failed", error, calling_ae=caller.title)
            return Status(OUT_OF_RESOURCES, "the image could not be stored")
        return Status(SUCCESS)

    def aborted(self, error: Exception) -> None:
        logs.warning("association_aborted", error=type(error).__name__)
        self._storage.count_refusal("dicom", "protocol")

    def refused(self, cause: str, **fields: object) -> None:
        self._storage.count_refusal("dicom", cause)
        logs.warning("refused", route="dicom", cause=cause, **fields)
