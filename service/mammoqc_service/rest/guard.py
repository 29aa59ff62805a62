"""What every request passes first: where it comes from, and then the log of what it got."""

import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mammoqc_service import logs
from mammoqc_service.settings import admits, is_loopback
from mammoqc_service.storage import Storage

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_REFUSALS = {
    "address": "This address is not in MAMMOQC_HTTP_ALLOWED_ADDRESSES.",
    "host": "Until MAMMOQC_API_TOKENS is set, the service answers only to localhost.",
    "cross_site": "Requests from another web site's page are refused.",
}


class Guard:
    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self._app, self._storage = app, storage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, app = time.monotonic(), 0, self._app

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if cause := self._objection(scope):
            self._storage.count_refusal("rest", cause)
            app = JSONResponse({"detail": _REFUSALS[cause]}, 403)
        try:
            await app(scope, receive, answer)
        except Exception as error:
            logs.failure("request_failed", error)
            if not status:
                await JSONResponse({"detail": "Internal error."}, 500)(scope, receive, answer)
        (logs.info if status >= 400 else logs.debug)(
            "request",
            method=scope["method"],
            route=getattr(scope.get("route"), "path", None),  # the pattern, never a UID
            status=status,
            address=scope["client"][0],
            seconds=round(time.monotonic() - started, 3),
        )

    def _objection(self, scope: Scope) -> str | None:
        settings, headers = self._storage.settings, Headers(scope=scope)
        if not admits(settings.http_allowed_addresses, scope["client"][0]):
            return "address"
        if settings.api_tokens:
            return None  # a browser never adds a bearer token by itself
        # Another site can have its own name resolve to 127.0.0.1.
        host = headers.get("host", "")
        if not is_loopback(_hostname(host)):
            return "host"
        if headers.get("origin") not in (None, f"{scope['scheme']}://{host}"):
            return "cross_site"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        followed_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        return "cross_site" if foreign and not followed_link else None


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
