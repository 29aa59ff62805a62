"""Querying and retrieving over one association, which is opened again whenever it is lost.

Nothing that the PACS says is quoted but its status codes: an Error Comment can name a patient.
"""

import re
import ssl
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, cast

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR
from pynetdicom import AE, build_role
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.transport import AddressInformation

from mammoqc.errors import MammoqcError
from mammoqc_service.pull import proposals
from mammoqc_service.pull.arrivals import Arrivals
from mammoqc_service.pull.pace import Outage, RetryPolicy
from mammoqc_service.settings.delivery import Peer

PDU_BYTES = 1 << 20
SUCCESS, UNKNOWN_DESTINATION = 0x0000, 0xA801
PENDING = (0xFF00, 0xFF01)
_QUERY_ATTEMPTS = 3

Level = Literal["STUDY", "SERIES", "IMAGE"]
Keys = Mapping[str, str]


@dataclass(frozen=True)
class Answer:
    matches: list[Dataset]
    status: int | None  # None if the association was lost or a match could not be read

    @property
    def whole(self) -> bool:
        """By the PACS's own word."""
        return self.status == SUCCESS


@dataclass(frozen=True)
class Retrieval:
    status: int | None
    sent: int
    unsent: int


def can_ask_for(uid: str) -> bool:
    """As a key, an empty UID, a wildcard or a list could fetch the whole archive."""
    return bool(re.fullmatch(r"[!-~]{1,64}", uid)) and not re.search(r"[*?\\]", uid)


def describe(status: int | None) -> str:
    return "no answer" if status is None else f"status {status:04X}"


class Pacs:
    """Retrieves by C-MOVE to our own title if `move`, and otherwise by C-GET."""

    def __init__(
        self,
        peer: Peer,
        title: str,
        arrivals: Arrivals,
        retries: RetryPolicy,
        *,
        move: bool,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._peer, self._arrivals, self._retries = peer, arrivals, retries
        self._move, self._tls = move, tls
        self._ae = AE(title)
        self._ae.acse_timeout = self._ae.connection_timeout = 30
        self._ae.network_timeout = None
        self._image_classes = proposals.IMAGE_CLASSES
        self._assoc: Association | None = None
        self._has_answered = False

    def local_address(self) -> str:
        """Ours, on the network that the PACS is on."""
        return cast(AddressInformation, self._connected().requestor.address_info).address

    def find(self, level: Level, keys: Keys) -> Answer:
        for _ in range(_QUERY_ATTEMPTS):
            responses = self._request(proposals.FIND, level, keys)
            matches = [match for _, match in responses[:-1] if match is not None]
            status = responses[-1][0].get("Status")
            self._has_answered |= status is not None
            if status is not None and len(matches) == len(responses) - 1:
                return Answer(matches, status)
            self.hang_up()
        if not self._has_answered:
            raise MammoqcError(
                f"the PACS answers no query. It must allow {self._ae.ae_title} "
                "to query and retrieve."
            )
        return Answer(matches, None)

    def retrieve(self, level: Level, keys: Keys, sop_classes: Collection[str]) -> Retrieval:
        if not self._move and not set(sop_classes) <= set(self._image_classes):
            wanted = dict.fromkeys([*sop_classes, *proposals.IMAGE_CLASSES])
            self._image_classes = tuple(wanted)[: len(proposals.IMAGE_CLASSES)]
            self.hang_up()
        responses = self._request(proposals.MOVE if self._move else proposals.GET, level, keys)
        if (status := responses[-1][0].get("Status")) is None:
            self.hang_up()
        if self._move and status == UNKNOWN_DESTINATION:
            raise MammoqcError(
                f"the PACS does not know where {self._ae.ae_title} is. Add that title to it "
                "as a destination, with this machine's address and --move-port."
            )

        def count(kind: str) -> int:  # the last response need not repeat the numbers
            return max(int(ds.get(f"NumberOf{kind}Suboperations") or 0) for ds, _ in responses)

        return Retrieval(status, count("Completed") + count("Warning"), count("Failed"))

    def abort(self) -> None:
        """For an interruption, which can also come while an association is being made."""
        if self._assoc and self._assoc.is_established:
            self._assoc.abort()
        for thread in threading.enumerate():
            if isinstance(thread, DULServiceProvider) and thread.assoc.ae is self._ae:
                thread.kill_dul()  # or it would keep the process alive

    def hang_up(self) -> None:
        if self._assoc and self._assoc.is_established:
            self._assoc.release()
        if self._assoc and (transport := self._assoc.dul.socket) and transport.socket:
            transport.socket.close()  # until then a PACS may keep a thread waiting
        self._assoc = None

    def _request(
        self, model: str, level: Level, keys: Keys
    ) -> list[tuple[Dataset, Dataset | None]]:
        query = Dataset()
        for key, value in {"QueryRetrieveLevel": level, **keys}.items():
            query.add(DataElement(key, dictionary_VR(key), value, validation_mode=config.IGNORE))
        assoc = self._connected()
        try:
            if model == proposals.MOVE:
                return list(assoc.send_c_move(query, self._ae.ae_title, model))
            send = assoc.send_c_get if model == proposals.GET else assoc.send_c_find
            return list(send(query, model))
        except RuntimeError:  # the association ended a moment ago
            return [(Dataset(), None)]
        except ValueError:
            raise MammoqcError(_NOT_OFFERED[model]) from None

    def _connected(self) -> Association:
        if not (self._assoc and self._assoc.is_established):
            self.hang_up()
            self._assoc = self._retries.retry_with_backoff(self._associate)
        return self._assoc

    def _associate(self) -> Association:
        peer, retrieve = self._peer, proposals.MOVE if self._move else proposals.GET
        storage = [] if self._move else proposals.storage(self._image_classes)
        classes = dict.fromkeys(str(context.abstract_syntax) for context in storage)
        try:
            assoc = self._ae.associate(
                peer.host,
                peer.port,
                proposals.plain(proposals.FIND, retrieve) + storage,
                peer.title,
                max_pdu=PDU_BYTES,
                ext_neg=[build_role(sop_class, scp_role=True) for sop_class in classes],
                tls_args=(self._tls, peer.host) if self._tls else None,
                evt_handlers=self._arrivals.handlers(),
            )
        except OSError:
            raise Outage(f"cannot find the PACS's host {peer.host}") from None
        if assoc.is_established:
            return assoc
        if assoc.is_rejected:
            reason = cast(A_ASSOCIATE, assoc.acceptor.primitive).reason_str.lower()
            raise Outage(
                f"the PACS rejected {self._ae.ae_title} calling {peer.title} ({reason}). "
                "It must allow that title to query and retrieve"
            )
        if assoc.rejected_contexts:
            raise Outage(_NOT_OFFERED[proposals.FIND].rstrip("."))
        over = " over TLS with these certificates" if self._tls else ""
        raise Outage(f"the PACS does not answer at {peer.host} port {peer.port}{over}")


_NOT_OFFERED: dict[str, str] = {
    proposals.FIND: "the PACS does not offer us Study Root C-FIND.",
    proposals.MOVE: "the PACS does not offer us C-MOVE. Leave out --move-port to use C-GET.",
    proposals.GET: "the PACS does not offer us C-GET. Give --move-port to use C-MOVE.",
}
