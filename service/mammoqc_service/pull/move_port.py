"""The port to which the PACS sends what C-MOVE asks for."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from pydicom.uid import UID
from pynetdicom import AE, evt
from pynetdicom.pdu_primitives import A_ASSOCIATE, SOPClassCommonExtendedNegotiation
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import AssociationServer

from mammoqc.errors import MammoqcError
from mammoqc_service.dicom import contexts
from mammoqc_service.pull.arrivals import Arrivals
from mammoqc_service.pull.pacs import PDU_BYTES
from mammoqc_service.runtime.network import GREETING_SECONDS


@contextmanager
def listening(
    title: str, host: str, port: int, arrivals: Arrivals, tls: ssl.SSLContext | None
) -> Iterator[None]:
    ae = AE(title)
    ae.require_called_aet = True
    ae.maximum_associations, ae.maximum_pdu_size = 64, PDU_BYTES
    ae.acse_timeout, ae.network_timeout = GREETING_SECONDS, arrivals.idle_seconds
    ae.add_supported_context(contexts.VERIFICATION)
    handlers = [
        *arrivals.handlers(tls),
        (evt.EVT_REQUESTED, _support_what_is_proposed),
        (evt.EVT_SOP_COMMON, _private_classes),
    ]
    try:
        server = ae.start_server((host, port), block=False, evt_handlers=handlers)
    except OSError as error:
        raise MammoqcError(
            f"cannot listen on {host} port {port}: {error.strerror}. "
            "Check --move-host and --move-port."
        ) from None
    try:
        yield
    finally:
        for assoc in cast(AssociationServer, server).active_associations:
            assoc.join(0.5)  # a PACS may release only after its last response
        ae.shutdown()


def _support_what_is_proposed(event: evt.Event) -> None:
    request = cast(A_ASSOCIATE, event.assoc.requestor.primitive)
    proposed = request.presentation_context_definition_list
    event.assoc.acceptor.supported_contexts = contexts.supported(proposed)


def _private_classes(event: evt.Event) -> dict[UID, Any]:
    """pynetdicom aborts on a class that it does not know, unless told that it is for storage."""
    storage = SOPClassCommonExtendedNegotiation()
    storage.service_class_uid = UID(StorageServiceClass.uid)
    names = {context.abstract_syntax for context in event.assoc.acceptor.supported_contexts}
    return {name: storage for name in names if name and name != contexts.VERIFICATION}
