"""HTTP requests to one configured URL. No redirect is followed, and no proxy is used."""

import ssl
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote

import httpx

from mammoqc_service.delivery.transport import (
    CONNECT_SECONDS,
    AbortableSocket,
    Refused,
    Unreachable,
)
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import Endpoint

ABOUT_THE_ITEM = (400, 409, 413, 415, 422)  # any other failure is taken to be the destination's
_LONGEST_ANSWER = 1 << 16


class HttpEndpoint:
    def __init__(self, endpoint: Endpoint, settings: Settings, abortable: AbortableSocket) -> None:
        url, seconds = endpoint.url, settings.delivery_timeout_seconds
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2], fragment="")
        self._login = (unquote(url.username), unquote(url.password or "")) if url.username else None
        self._abortable, self._tls = abortable, settings.delivery_tls()
        self._timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        agent = f"mammoqc/{version('mammoqc')}"
        self._headers = {"User-Agent": agent, "Accept-Encoding": "identity"}

    def request(
        self, method: str, path: str, body: bytes, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        """The status and the start of the answer."""
        try:
            with (
                httpx.Client(verify=self._tls, timeout=self._timeout, trust_env=False) as client,
                client.stream(
                    method,
                    self._url._replace(path=path).geturl(),
                    content=body,
                    headers=self._headers | headers,
                    auth=None if "Authorization" in headers else self._login,
                    extensions={"trace": self._attach_socket},
                ) as response,
            ):
                status, answer = response.status_code, next(response.iter_raw(_LONGEST_ANSWER), b"")
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise Unreachable(_explain(error)) from None
        if self._abortable.aborted:  # what came before can look like a whole answer
            raise Unreachable("no whole answer")
        return status, answer

    def _attach_socket(self, event: str, info: dict[str, Any]) -> None:
        """httpx limits each read, and not the whole request. So we abort its socket ourselves."""
        if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
            self._abortable.attach(info["return_value"].get_extra_info("socket"))


def require_success(status: int) -> None:
    if status // 100 != 2:
        note = ", and redirects are not followed" if status // 100 == 3 else ""
        raise (Refused if status in ABOUT_THE_ITEM else Unreachable)(f"it answered {status}{note}")


def _explain(error: BaseException) -> str:
    """By the system's error behind it. An error's own text could quote the URL or the answer."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLError):
        return f"TLS failed ({cause.reason})"
    return f"no answer ({type(cause or error).__name__})"
