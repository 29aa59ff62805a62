"""Destinations on loopback that misbehave on demand, and checks of the objects that they get."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import pydicom
from pynetdicom import AE, StoragePresentationContexts, evt

from testkit.servers import free_port, program

SECRET = "whsec_dGhlIHRlc3RzJyBvd24gc2VjcmV0IGtleQ=="


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)


class WebServer:
    """Keeps each request. `answer` gives a status, or a status with headers and a body."""

    def __init__(self, answer=lambda request: 204, tls=None):
        self.answer, self.requests = answer, []
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"  # which answers `Expect: 100-continue`

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                outer.requests.append(request := Request(self.path, dict(self.headers), body))
                reply = outer.answer(request)
                status, headers, content = (reply, {}, b"") if isinstance(reply, int) else reply
                self.send_response(status)
                for header in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(*header)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_PUT = do_POST  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def events(self, type):
        return [each.event["data"] for each in self.requests if each.event["type"] == type]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Archive:
    """Keeps each file as it came, also those that it refuses. `answer` gives the status."""

    def __init__(self, answer=lambda ds: 0, without=(), tls=None):
        self.answer, self.files, self.port, self._tls = answer, [], free_port(), tls
        self.address = f"ARCHIVE@127.0.0.1:{self.port}"
        self._ae = AE("ARCHIVE")
        self._ae.require_called_aet = True
        for context in StoragePresentationContexts:
            if context.abstract_syntax not in without:
                self._ae.add_supported_context(
                    context.abstract_syntax, pydicom.uid.ExplicitVRLittleEndian
                )

    def received(self, modality=None):
        every = [pydicom.dcmread(BytesIO(file)) for file in self.files]
        return [ds for ds in every if modality in (None, ds.Modality)]

    def _on_store(self, event):
        self.files.append(event.encoded_dataset())
        return self.answer(event.dataset)

    def __enter__(self):
        handlers = [(evt.EVT_C_STORE, self._on_store)]
        address = "127.0.0.1", self.port
        self._ae.start_server(address, block=False, evt_handlers=handlers, ssl_context=self._tls)
        return self

    def __exit__(self, *_):
        self._ae.shutdown()


@contextmanager
def tarpit(start=b""):
    """A port that answers with `start`, and then a byte now and then for ever."""
    done = threading.Event()

    def drip(connection):
        with connection, suppress(OSError):
            connection.sendall(start)
            while not done.wait(0.1):
                connection.sendall(b"x")

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=drip, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", free_port())) as server:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield server.getsockname()[1]
        finally:
            done.set()
            server.shutdown(socket.SHUT_RDWR)


def check_conformance(file, folder):
    """Fail on an error from dciodvfy or any complaint from dsrdump. Gives the latter's text."""
    path = folder / "object.dcm"
    path.write_bytes(file)
    verified = _run("dciodvfy", path)
    assert "Error" not in verified.stderr, verified.stderr
    assert verified.returncode == 0, verified.stderr
    if pydicom.dcmread(path).Modality == "OT":
        return None
    dumped = _run("dsrdump", "+Pc", "+Pl", "+Pu", path)
    assert dumped.returncode == 0, dumped.stderr
    # Its own limits: it checks no template, and does not know every character set.
    limits = ("template constraints", "VR checker does not", "unsupported SpecificCharacterSet")
    assert not [line for line in dumped.stderr.splitlines() if not any(x in line for x in limits)]
    return dumped.stdout


def _run(name, *arguments):
    return subprocess.run([program(name), *arguments], capture_output=True, errors="replace")
