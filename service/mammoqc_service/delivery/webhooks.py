"""Sending events, signed as the Standard Webhooks specification has it."""

import base64
import hmac
import time

from mammoqc_service.delivery.posting import HttpEndpoint, require_success
from mammoqc_service.delivery.transport import AbortableSocket, OutgoingItem
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Endpoint


class Webhook:
    def __init__(self, endpoint: Endpoint, settings: Settings, abortable: AbortableSocket) -> None:
        self._endpoint = HttpEndpoint(endpoint, settings, abortable)
        self._path, self._keys = endpoint.url.path, settings.webhook_secret

    def send(self, outgoing: OutgoingItem) -> None:
        id, now = outgoing.item.uid, str(int(time.time()))
        signed = f"{id}.{now}.{outgoing.payload}".encode()
        signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{each.decode()}" for each in signatures),
        }
        status, _ = self._endpoint.request("POST", self._path, outgoing.payload.encode(), headers)
        require_success(status)

    def check(self) -> None:
        """A receiver gets no request but signed events, so only those show whether it is up."""

    def close(self) -> None:
        """No connection stays open."""
