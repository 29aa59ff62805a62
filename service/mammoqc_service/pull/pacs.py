"""Querying and retrieving over one association, which is opened again whenever it is lost.

Nothing that the PACS says is quoted but its status codes: an Error Comment can name a patient.
"""

import re
import ssl
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from pydicom import DataElement, Dataset, config
from pydicom.datadict import dictionary_VR

from mammoqc.errors import MammoqcError
from mammoqc_service.dicom.client import Client, NotAccepted, NotAssociated, Response
from mammoqc_service.dicom.transport import MAX_PDU_BYTES
from mammoqc_service.pull import proposals
from mammoqc_service.pull.arrivals import Arrivals
from mammoqc_service.pull.pace import Outage, RetryPolicy
from mammoqc_service.settings.delivery import Peer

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
        """Whether the PACS says that the answer is complete."""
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
        self._peer, self._title, self._retries = peer, title, retries
        self._move, self._over_tls = move, tls is not None
        self._client = Client(
            title,
            peer,
            tls=tls,
            connect_seconds=30,
            idle_seconds=arrivals.idle_seconds,
            max_pdu_bytes=MAX_PDU_BYTES,
            store=arrivals,
            last_activity=lambda: arrivals.heard_at,
        )
        self._image_classes = proposals.IMAGE_CLASSES
        self._has_answered = False

    def local_address(self) -> str:
        """Our address on the network that the PACS is on."""
        return self._connected().local_address

    def find(self, level: Level, keys: Keys) -> Answer:
        for _ in range(_QUERY_ATTEMPTS):
            responses = self._request(proposals.FIND, level, keys)
            matches = [match for _, match in responses[:-1] if match is not None]
            status = responses[-1][0].get("Status")
            self._has_answered |= status is not None
            if status is not None and len(matches) == len(responses) - 1:
                return Answer(matches, status)
            self.release()
        if not self._has_answered:
            raise MammoqcError(
                f"the PACS answers no query. It must allow {self._title} to query and retrieve."
            )
        return Answer(matches, None)

    def retrieve(self, level: Level, keys: Keys, sop_classes: Collection[str]) -> Retrieval:
        if not self._move and not set(sop_classes) <= set(self._image_classes):
            wanted = dict.fromkeys([*sop_classes, *proposals.IMAGE_CLASSES])
            self._image_classes = tuple(wanted)[: len(proposals.IMAGE_CLASSES)]
            self.release()
        responses = self._request(proposals.MOVE if self._move else proposals.GET, level, keys)
        if (status := responses[-1][0].get("Status")) is None:
            self.release()
        if self._move and status == UNKNOWN_DESTINATION:
            raise MammoqcError(
                f"the PACS does not know where {self._title} is. Add that title to it "
                "as a destination, with this machine's address and --move-port."
            )

        def count(kind: str) -> int:  # the last response need not repeat the numbers
            return max(int(ds.get(f"NumberOf{kind}Suboperations") or 0) for ds, _ in responses)

        return Retrieval(status, count("Completed") + count("Warning"), count("Failed"))

    def abort(self) -> None:
        self._client.abort()

    def release(self) -> None:
        self._client.release()

    def _request(self, model: str, level: Level, keys: Keys) -> list[Response]:
        query = Dataset()
        for key, value in {"QueryRetrieveLevel": level, **keys}.items():
            query.add(DataElement(key, dictionary_VR(key), value, validation_mode=config.IGNORE))
        try:
            return self._connected().request(_SERVICES[model], model, query)
        except NotAccepted:
            raise MammoqcError(_NOT_OFFERED[model]) from None

    def _connected(self) -> Client:
        if not self._client.is_associated:
            self._retries.retry_with_backoff(self._associate)
        return self._client

    def _associate(self) -> None:
        retrieve = proposals.MOVE if self._move else proposals.GET
        storage = [] if self._move else proposals.storage(self._image_classes)
        classes = dict.fromkeys(sop_class for sop_class, _ in storage)
        try:
            self._client.associate(proposals.plain(proposals.FIND, retrieve) + storage, classes)
        except NotAssociated as error:
            raise Outage(self._explain(error)) from None

    def _explain(self, error: NotAssociated) -> str:
        peer = self._peer
        if error.failure == "unknown_host":
            return f"cannot find the PACS's host {peer.host}"
        if error.failure == "rejected":
            return (
                f"the PACS rejected {self._title} calling {peer.title} ({error.reason}). "
                "It must allow that title to query and retrieve"
            )
        if error.failure == "no_context":
            return _NOT_OFFERED[proposals.FIND].rstrip(".")
        over = " over TLS with these certificates" if self._over_tls else ""
        return f"the PACS does not answer at {peer.host} port {peer.port}{over}"


_SERVICES: dict[str, Literal["find", "get", "move"]] = {
    proposals.FIND: "find",
    proposals.GET: "get",
    proposals.MOVE: "move",
}
_NOT_OFFERED: dict[str, str] = {
    proposals.FIND: "the PACS does not offer us Study Root C-FIND.",
    proposals.MOVE: "the PACS does not offer us C-MOVE. Leave out --move-port to use C-GET.",
    proposals.GET: "the PACS does not offer us C-GET. Give --move-port to use C-MOVE.",
}
