"""Posting to one configured URL. No redirect is followed, and no proxy is used."""

import base64
import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from importlib.metadata import version
from urllib.parse import unquote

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


class Poster:
    def __init__(self, endpoint: Endpoint, settings: Settings, abortable: AbortableSocket) -> None:
        url = self._url = endpoint.url
        self._abortable, self._seconds = abortable, settings.delivery_timeout_seconds
        self._tls = settings.delivery_tls() if url.scheme == "https" else None
        self._headers = {"User-Agent": f"mammoqc/{version('mammoqc')}"}
        if url.username:
            account = unquote(f"{url.username}:{url.password or ''}").encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(account).decode()}"

    def post(self, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """The status and the start of the answer, if it is a success."""
        target = f"{path or '/'}?{self._url.query}".removesuffix("?")
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                connection.sock.settimeout(self._seconds)
                self._abortable.attach(connection.sock)
                connection.request("POST", target, body, self._headers | headers)
                with connection.getresponse() as response:
                    status, answer = response.status, response.read(_LONGEST_ANSWER)
        except ssl.SSLError as error:
            raise Unreachable(f"TLS failed ({error.reason})") from None
        except (OSError, HTTPException) as error:
            raise Unreachable(f"no answer ({type(error).__name__})") from None
        if self._abortable.aborted:  # what came before can look like a whole answer
            raise Unreachable("no whole answer")
        if status // 100 == 2:
            return status, answer
        note = ", and redirects are not followed" if status // 100 == 3 else ""
        raise (Refused if status in ABOUT_THE_ITEM else Unreachable)(f"it answered {status}{note}")

    def _connection(self) -> HTTPConnection:
        host, seconds = str(self._url.hostname), min(self._seconds, CONNECT_SECONDS)
        if self._tls:
            return HTTPSConnection(host, self._url.port or 443, timeout=seconds, context=self._tls)
        return HTTPConnection(host, self._url.port or 80, timeout=seconds)
