"""What /readyz says, and the small server that says it for the roles without an API."""

import socket
import threading
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

from pydantic import BaseModel, Field

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime.network import GREETING_SECONDS

Checks = Mapping[str, Callable[[], None]]  # each raises MammoqcError with what is wrong


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "unready"] = Field(
        description="Degraded: this process can do its part, but another that it needs is away"
    )
    checks: dict[str, str] = Field(description="ok, or what is wrong")


class Health:
    def __init__(self, needed: Checks, wanted: Checks, stop: threading.Event) -> None:
        self._needed, self._wanted, self._stop = needed, wanted, stop

    def readiness(self) -> Readiness:
        if self._stop.is_set():
            return Readiness(status="unready", checks={"process": "it is stopping"})
        checks = {name: _run(check) for name, check in {**self._wanted, **self._needed}.items()}
        failed = {name for name, answer in checks.items() if answer != "ok"}
        if failed & self._needed.keys():
            return Readiness(status="unready", checks=checks)
        return Readiness(status="degraded" if failed else "ready", checks=checks)


def serve_probes(listener: socket.socket, health: Health) -> None:
    class Probe(BaseHTTPRequestHandler):
        timeout = GREETING_SECONDS

        def do_GET(self) -> None:
            status, body = HTTPStatus.OK, '{"status":"alive"}'
            if self.path == "/readyz":
                readiness = health.readiness()
                body = readiness.model_dump_json()
                if readiness.status == "unready":
                    status = HTTPStatus.SERVICE_UNAVAILABLE
            elif self.path != "/healthz":
                status, body = HTTPStatus.NOT_FOUND, '{"detail":"Not Found"}'
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, request: object, client_address: object) -> None:
            pass  # a prober that gave up

    server = Server(listener.getsockname(), Probe, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _run(check: Callable[[], None]) -> str:
    try:
        check()
    except MammoqcError as error:
        return str(error)
    return "ok"
