"""uvicorn on a thread, so that the role keeps the signals and decides the order of stopping."""

import asyncio
import socket
import threading

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from mammoqc_service.runtime.network import GREETING_SECONDS, tls_context
from mammoqc_service.settings import Settings


class HttpServer:
    def __init__(self, port: socket.socket, app: ASGIApp, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would show UIDs, and some UIDs hold a patient id
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=max(round(settings.drain_seconds), 1),
        )
        config.load()
        config.ssl = tls_context(
            settings.http_tls_cert, settings.http_tls_key, settings.http_tls_client_ca
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[port]], daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True

    def join(self) -> None:
        self._thread.join()


class _Protocol(H11Protocol):
    """Closes a connection that is slow to send a request. uvicorn would wait for ever."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(GREETING_SECONDS, self._close_if_idle)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(GREETING_SECONDS, self._close_if_idle)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
