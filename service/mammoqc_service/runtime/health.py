"""The answer of /readyz, and a small server that gives it for the roles without an API."""

import socket
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

from pydantic import BaseModel, Field

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime import logs
from mammoqc_service.runtime.network import GREETING_SECONDS

Checks = Mapping[str, Callable[[], None]]  # each raises MammoqcError with what is wrong
_CHECK_SECONDS = 8  # Kubernetes and Prometheus wait for 10
OK, NO_ANSWER = "ok", f"no answer within {_CHECK_SECONDS} seconds"


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "unready"] = Field(
        description="Degraded: this process can do its part, but another that it needs is away"
    )
    checks: dict[str, str] = Field(description="ok, or what is wrong")


class Health:
    """Each check runs on a thread of its own, so one that hangs still gets its answer in time."""

    def __init__(self, needed: Checks, wanted: Checks, stop: threading.Event) -> None:
        self._checks, self._needed, self._stop = {**wanted, **needed}, needed.keys(), stop
        self._running: dict[str, Future[str]] = {}
        self._starting = threading.Lock()

    def readiness(self) -> Readiness:
        if self._stop.is_set():
            return Readiness(status="unready", checks={"process": "it is stopping"})
        checks = self.answers(self._checks)
        failed = {name for name, answer in checks.items() if answer != OK}
        if failed & self._needed:
            return Readiness(status="unready", checks=checks)
        return Readiness(status="degraded" if failed else "ready", checks=checks)

    def answers(self, names: Iterable[str]) -> dict[str, str]:
        futures = {name: self._start(name) for name in names if name in self._checks}
        done, _ = wait(futures.values(), _CHECK_SECONDS)
        return {name: one.result() if one in done else NO_ANSWER for name, one in futures.items()}

    def _start(self, name: str) -> Future[str]:
        """Callers share a check that is under way, so that threads cannot pile up behind it."""
        with self._starting:
            if name not in self._running or self._running[name].done():
                future = self._running[name] = Future()
                threading.Thread(
                    target=_run, args=[self._checks[name], future], daemon=True
                ).start()
            return self._running[name]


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
            pass  # the caller closed the connection

    server = Server(listener.getsockname(), Probe, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _run(check: Callable[[], None], answer: Future[str]) -> None:
    try:
        check()
    except MammoqcError as error:
        answer.set_result(str(error))
    except Exception as error:
        logs.failure("check_failed", error)
        answer.set_result(f"the check failed ({type(error).__name__})")
    else:
        answer.set_result(OK)
