"""The service's own ports, and the destinations that it sends to. No URL is quoted."""

import socket
import ssl
from contextlib import suppress

from mammoqc.errors import MammoqcError
from mammoqc_service.delivery.cstore import TRANSFER_SYNTAXES, new_client
from mammoqc_service.delivery.objects import SOP_CLASSES
from mammoqc_service.delivery.stow import Stow
from mammoqc_service.delivery.transport import CONNECT_SECONDS, AbortableSocket, Unreachable
from mammoqc_service.dicom.client import VERIFICATION, NotAssociated
from mammoqc_service.doctor.findings import Caution
from mammoqc_service.runtime.network import listen
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Endpoint, Peer

# How STOW-RS servers answer a request that they have admitted, and that holds no object.
_NOTHING_TO_STORE = (200, 202, 204, 400, 409, 415, 422)


def try_port(settings: Settings, name: str, *, running: bool) -> str:
    port: int = getattr(settings, name)
    if running:
        with suppress(OSError), socket.create_connection((settings.host, port), CONNECT_SECONDS):
            return f"Port {port} is in use, and the service is running."
    listen(settings.host, port, name).close()
    return f"Port {port} is free on {settings.host}."


def try_pacs(settings: Settings, peer: Peer) -> str:
    client = new_client(peer, settings, AbortableSocket())
    classes = [VERIFICATION, *SOP_CLASSES.values()]
    try:
        client.associate([(one, TRANSFER_SYNTAXES) for one in classes])
        taken = [kind for kind in settings.pacs_objects if client.accepts(SOP_CLASSES[kind])]
        echoed = client.echo()
    except NotAssociated as error:
        if error.failure in ("unknown_host", "no_connection"):
            _connect(settings, peer.host, peer.port, "MAMMOQC_PACS", tls=settings.pacs_tls)
        if error.failure != "no_context":
            raise MammoqcError(_explain_refusal(error, settings, peer)) from None
        taken, echoed = [], False
    finally:
        client.release()
    if refused := [SOP_CLASSES[kind].name for kind in settings.pacs_objects if kind not in taken]:
        otherwise = f", or set MAMMOQC_PACS_OBJECTS={','.join(taken)}" if taken else ""
        raise MammoqcError(
            f"{peer.title} does not accept {' or '.join(refused)}. "
            f"Allow {settings.ae_title} to store that in the PACS{otherwise}."
        )
    accepts = f"{peer.title} accepts the class of each object: {', '.join(taken)}."
    if not echoed:
        raise Caution(f"{accepts} It does not answer C-ECHO, which the service does not need.")
    return (
        f"{accepts} It answers C-ECHO. Some archives check the sender only when an object comes, "
        f"so make sure that {settings.ae_title} is registered there."
    )


def try_stow(settings: Settings, endpoint: Endpoint) -> str:
    _connect_to(settings, endpoint, "MAMMOQC_STOW_URL")
    abortable = AbortableSocket()
    try:
        with abortable.limited(settings.delivery_timeout_seconds):
            status, answer = Stow(endpoint, settings, abortable).post([])
    except Unreachable as error:
        raise MammoqcError(
            f"{error}. Check whether MAMMOQC_STOW_URL needs https, and a client certificate."
        ) from None
    if status in (401, 403):
        raise MammoqcError(
            f"it answered {status}. Check MAMMOQC_STOW_TOKEN, or the password in MAMMOQC_STOW_URL."
        )
    is_page = status == 200 and b"<html" in answer.lower()  # such as a proxy's page for signing in
    if status in _NOTHING_TO_STORE and not is_page:
        return f"It admitted a request that held no object, and answered {status}."
    if status >= 500:
        raise Caution(f"it answered {status} to a request that held no object. Read its log.")
    raise MammoqcError(
        f"it answered {status}, but not as STOW-RS does. "
        "MAMMOQC_STOW_URL must be the root of the DICOMweb service, with no redirect."
    )


def try_webhook(settings: Settings, endpoint: Endpoint) -> str:
    _connect_to(settings, endpoint, "MAMMOQC_WEBHOOKS")
    return "The webhook's host takes connections. No event was sent."


def _explain_refusal(error: NotAssociated, settings: Settings, peer: Peer) -> str:
    if error.failure == "rejected":
        return (
            f"{peer.title} rejected the association ({error.reason}). Check its title in "
            f"MAMMOQC_PACS, and register the calling title {settings.ae_title} in the PACS."
        )
    return (
        f"{peer.host} port {peer.port} took the connection, but gave no DICOM answer. Check the "
        "port in MAMMOQC_PACS, MAMMOQC_PACS_TLS, and whether the PACS wants a client certificate."
    )


def _connect_to(settings: Settings, endpoint: Endpoint, setting: str) -> None:
    url, tls = endpoint.url, endpoint.url.scheme == "https"
    _connect(settings, str(url.hostname), url.port or (443 if tls else 80), setting, tls=tls)


def _connect(settings: Settings, host: str, port: int, setting: str, *, tls: bool) -> None:
    """A bare connection, because it tells the causes of a failure apart."""
    seconds = min(settings.delivery_timeout_seconds, CONNECT_SECONDS)
    try:
        with socket.create_connection((host, port), seconds) as connection:
            if tls:
                settings.delivery_tls().wrap_socket(connection, server_hostname=host).close()
    except (socket.gaierror, UnicodeError):
        raise MammoqcError(f"the host name {host} is not known. Check {setting}.") from None
    except ssl.SSLCertVerificationError as error:
        raise MammoqcError(
            f"the certificate of {host} is not trusted ({error.verify_message}). It must name "
            "that host, and its authority must be in MAMMOQC_DELIVERY_TLS_CA."
        ) from None
    except ssl.SSLError as error:
        raise MammoqcError(
            f"the TLS handshake with {host} failed ({error.reason}). "
            f"Check that port {port} speaks TLS, and MAMMOQC_DELIVERY_TLS_CERT."
        ) from None
    except OSError as error:
        raise MammoqcError(
            f"cannot connect to {host} port {port} ({error.strerror or error}). "
            f"Check {setting}, the firewall, and that the other side is running."
        ) from None
