"""Listening sockets and TLS, with start-up errors that name the setting."""

import socket
import ssl
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc_service.settings import variable

# A new connection must send its request within this time.
GREETING_SECONDS = 10


def listen(host: str, port: int, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port), family=family, backlog=512, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        raise MammoqcError(
            f"cannot listen on {host} port {port}: {str(error.strerror).partition(' (')[0]}. "
            f"Check MAMMOQC_HOST and {variable(setting)}."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def tls_context(
    cert: Path | None, key: Path | None, client_ca: Path | None
) -> ssl.SSLContext | None:
    if cert is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(cert, key, password="")
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        files = ", ".join(str(path) for path in (cert, key, client_ca) if path)
        raise MammoqcError(
            f"cannot set up TLS from {files}: {error.strerror}. "
            "They must be PEM files, and the key must match and have no password."
        ) from None
    return context
