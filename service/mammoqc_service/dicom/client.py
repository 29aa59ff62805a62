"""One association at a time to one peer, for storing, querying and retrieving."""

import socket
import ssl
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, cast

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import AE, _config, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.transport import AddressInformation, AssociationSocket

from mammoqc_service.dicom.receiving import ResponseReceiver, Store
from mammoqc_service.settings.delivery import Peer

Proposal = tuple[str, Sequence[str]]  # a SOP class, and transfer syntaxes for it
Response = tuple[Dataset, Dataset | None]  # a status, empty if the association was lost; a match
Failure = Literal["unknown_host", "no_connection", "rejected", "no_context", "aborted"]
VERIFICATION = UID("1.2.840.10008.1.1")  # the SOP class of C-ECHO


class NotAssociated(Exception):
    def __init__(self, failure: Failure, reason: str = "") -> None:
        self.failure, self.reason = failure, reason  # the reason is the standard's, if rejected


class NotAccepted(Exception):
    """The peer accepted no context for the request's SOP class."""


def silence_logging() -> None:
    """For the whole process. pynetdicom would decode queries and answers only to log them."""
    _config.LOG_HANDLER_LEVEL = "none"
    _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class Client:
    """`store` takes the instances of a C-GET. `on_connection` is given each new socket."""

    def __init__(
        self,
        title: str,
        peer: Peer,
        *,
        tls: ssl.SSLContext | None,
        connect_seconds: float,
        idle_seconds: float,
        max_pdu_bytes: int = 16382,
        store: Store[Any] | None = None,
        last_activity: Callable[[], float] = lambda: 0,
        on_connection: Callable[[socket.socket], None] = lambda _: None,
    ) -> None:
        self._peer, self._tls, self._max_pdu_bytes = peer, tls, max_pdu_bytes
        self._store, self._idle_seconds = store, idle_seconds
        self._last_activity, self._on_connection = last_activity, on_connection
        self._ae = AE(title)
        self._ae.connection_timeout = connect_seconds
        self._ae.acse_timeout = max(connect_seconds, min(idle_seconds, 30))
        self._ae.network_timeout = None
        self._assoc: Association | None = None
        self._connection: socket.socket | None = None

    @property
    def is_associated(self) -> bool:
        return bool(self._assoc and self._assoc.is_established)

    @property
    def local_address(self) -> str:
        return cast(AddressInformation, self._current.requestor.address_info).address

    def associate(self, proposals: Sequence[Proposal], as_scp: Collection[str] = ()) -> None:
        """`as_scp` names the classes that the peer may send to us."""
        self.release()
        peer = self._peer
        try:
            assoc = self._assoc = self._ae.associate(
                peer.host,
                peer.port,
                [build_context(sop_class, [*syntaxes]) for sop_class, syntaxes in proposals],
                peer.title,
                max_pdu=self._max_pdu_bytes,
                ext_neg=[build_role(sop_class, scp_role=True) for sop_class in as_scp],
                tls_args=(self._tls, peer.host) if self._tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, self._on_open)],
            )
        except OSError:
            raise NotAssociated("unknown_host") from None
        if assoc.is_established:
            return
        if self._connection is None:
            raise NotAssociated("no_connection")
        if assoc.is_rejected:
            reason = cast(A_ASSOCIATE, assoc.acceptor.primitive).reason_str.lower()
            raise NotAssociated("rejected", reason)
        raise NotAssociated("no_context" if assoc.rejected_contexts else "aborted")

    def accepts(self, sop_class: str) -> bool:
        return any(one.abstract_syntax == sop_class for one in self._current.accepted_contexts)

    def echo(self) -> bool:
        """Whether the peer answered a C-ECHO with success."""
        try:
            return bool(self._current.send_c_echo().get("Status") == 0)
        except (RuntimeError, ValueError):  # the association has ended, or has no such context
            return False

    def store(self, ds: Dataset) -> int | None:
        """The status, or None if the association ended without an answer."""
        try:
            status: int | None = self._current.send_c_store(ds).get("Status")
        except RuntimeError:  # the association ended a moment ago
            return None
        return status

    def request(
        self, service: Literal["find", "get", "move"], model: str, query: Dataset
    ) -> list[Response]:
        """A C-MOVE goes to our own title."""
        assoc = self._current
        try:
            if service == "move":
                return list(assoc.send_c_move(query, self._ae.ae_title, model))
            return list((assoc.send_c_get if service == "get" else assoc.send_c_find)(query, model))
        except RuntimeError:  # the association ended a moment ago
            return [(Dataset(), None)]
        except ValueError:
            raise NotAccepted from None

    def release(self) -> None:
        if self.is_associated:
            self._current.release()
        if self._connection:
            self._connection.close()  # until then a peer may keep a thread waiting
        self._assoc = self._connection = None

    def abort(self) -> None:
        """For an interruption, which can also come while an association is being made."""
        if self.is_associated:
            self._current.abort()
        for thread in threading.enumerate():
            if isinstance(thread, DULServiceProvider) and thread.assoc.ae is self._ae:
                thread.kill_dul()  # or it would keep the process alive

    @property
    def _current(self) -> Association:
        assert self._assoc is not None
        return self._assoc

    def _on_open(self, event: evt.Event) -> None:
        ResponseReceiver(event.assoc, self._store, self._idle_seconds, self._last_activity)
        connection = cast(socket.socket, cast(AssociationSocket, event.assoc.dul.socket).socket)
        self._connection = connection
        self._on_connection(connection)
        connection.settimeout(self._idle_seconds)  # or half a PDU is waited for without end
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
