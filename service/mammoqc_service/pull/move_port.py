"""The port to which the PACS sends what C-MOVE asks for."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from mammoqc.errors import MammoqcError
from mammoqc_service.dicom.server import Limits, StorageServer
from mammoqc_service.pull.arrivals import Arrivals


@contextmanager
def listening(
    title: str, host: str, port: int, arrivals: Arrivals, tls: ssl.SSLContext | None
) -> Iterator[None]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise MammoqcError(
            f"cannot listen on {host} port {port}: {error.strerror}. "
            "Check --move-host and --move-port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    limits = Limits(
        check_called_title=True,
        associations=64,
        idle_seconds=arrivals.idle_seconds,
        drain_seconds=0.5,  # a PACS may release only after its last response
    )
    server = StorageServer(listener, title, arrivals, limits, tls)
    server.start()
    try:
        yield
    finally:
        server.close()
        server.join()
