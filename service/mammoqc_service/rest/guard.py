"""Middleware that checks where each request comes from, sets security headers, and logs it."""

import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mammoqc_service.runtime import logs
from mammoqc_service.settings import admits, is_loopback
from mammoqc_service.store.storage import Storage

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"  # so that no string can ever be parsed as markup
)
_SWAGGER_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
RETRY_AFTER_SECONDS = 10
_MOST_REQUESTS = 256
_ALWAYS_ANSWERED = ("/healthz", "/readyz", "/metrics")
REFUSALS = {
    "address": "This address is not in MAMMOQC_HTTP_ALLOWED_ADDRESSES.",
    "host": "Until MAMMOQC_API_TOKENS is set, the service answers only to localhost.",
    "cross_site": "Requests from another web site's page are refused.",
}


class Guard:
    def __init__(self, app: ASGIApp, storage: Storage) -> None:
        self._app, self._storage = app, storage
        self._under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, app = time.monotonic(), 0, self._app

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                policy = _SWAGGER_POLICY if scope["path"] == "/docs" else _POLICY
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        if cause := self._objection(scope):
            self._storage.count_refusal("rest", cause)
            app = JSONResponse({"detail": REFUSALS[cause]}, 403)
        elif self._under_way >= _MOST_REQUESTS and scope["path"] not in _ALWAYS_ANSWERED:
            self._storage.count_refusal("rest", "busy")
            headers = {"Retry-After": str(RETRY_AFTER_SECONDS), "Connection": "close"}
            app = JSONResponse({"detail": "Try again later: too many requests."}, 503, headers)
        self._under_way += 1
        try:
            await app(scope, receive, answer)
        except Exception as error:
            logs.failure("request_failed", error)
            if not status:
                await JSONResponse({"detail": "Internal error."}, 500)(scope, receive, answer)
        finally:
            self._under_way -= 1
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
        if not is_loopback(_hostname(headers.get("host", ""))):
            return "host"
        return "cross_site" if from_another_site(scope) or _foreign_origin(scope) else None


def from_another_site(scope: Scope) -> bool:
    """Whether a browser asks on behalf of another site's page, other than to follow a link."""
    headers = Headers(scope=scope)
    site = headers.get("sec-fetch-site")
    if site in ("cross-site", "same-site"):
        return scope["method"] != "GET" or headers.get("sec-fetch-dest") != "document"
    return site is None and _foreign_origin(scope)  # over plain HTTP, browsers send only that


def _foreign_origin(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    return headers.get("origin") not in (None, f"{scope['scheme']}://{headers.get('host')}")


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
