"""Sending by STOW-RS, one object a request."""

import re
import uuid
from collections.abc import Iterable

from mammoqc_service.delivery import objects
from mammoqc_service.delivery.posting import HttpEndpoint, require_success
from mammoqc_service.delivery.transport import AbortableSocket, OutgoingItem, Refused, Unreachable
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Endpoint

ALREADY_STORED = (0x0111, 0xB00E)  # the standard's Failure Reason for a duplicate, and Azure's
_FAILURE_REASON = re.compile(rb'00081197.{0,200}?[\[>]\s*"?(\d{1,5})', re.DOTALL)
_GATEWAY_ERRORS = (502, 503, 504)


class Stow:
    def __init__(self, endpoint: Endpoint, settings: Settings, abortable: AbortableSocket) -> None:
        self._endpoint = HttpEndpoint(endpoint, settings, abortable)
        self._path = endpoint.url.path.rstrip("/").removesuffix("/studies") + "/studies"
        self._headers = {"Accept": "application/dicom+json"}
        if token := settings.stow_token:
            self._headers["Authorization"] = f"Bearer {token.get_secret_value().strip()}"

    def send(self, outgoing: OutgoingItem) -> None:
        status, answer = self.post([objects.encode(objects.build(outgoing))])
        # Attributes are found by their tags, which the JSON and the XML form of the answer share.
        stored, failed = b"00081199" in answer, b"00081197" in answer
        reason = int(found[1]) if (found := _FAILURE_REASON.search(answer)) else None
        if reason in ALREADY_STORED and status in (200, 202, 409):
            return
        require_success(status)
        if failed or (status == 202 and not stored):
            raise Refused(f"it answered {status}, and did not store the object")
        if answer.strip() and not stored:  # such as a proxy's page for logging in
            raise Unreachable(f"it answered {status}, but not as STOW-RS does")

    def post(self, files: Iterable[bytes]) -> tuple[int, bytes]:
        """The status and the start of the answer."""
        boundary = uuid.uuid4().hex
        head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
        body = b"".join(head + file + b"\r\n" for file in files) + f"--{boundary}--\r\n".encode()
        media_type = f'multipart/related; type="application/dicom"; boundary={boundary}'
        headers = {**self._headers, "Content-Type": media_type}
        return self._endpoint.request("POST", self._path, body, headers)

    def check(self) -> None:
        """OPTIONS changes nothing. Many servers refuse it, which also shows that they are up."""
        status, _ = self._endpoint.request("OPTIONS", self._path, b"", self._headers)
        if status in _GATEWAY_ERRORS:
            raise Unreachable(f"it answered {status}")

    def close(self) -> None:
        """No connection stays open."""
