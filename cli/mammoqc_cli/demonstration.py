"""The first run: a real service, real films over DICOM, and their results over REST."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from pydicom import Dataset
from pynetdicom import AE
from rich.console import Console
from rich.table import Table

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc.result import Result
from mammoqc.starter import starter_folder
from mammoqc_cli.samples import CREDIT, samples, women

HOST = "127.0.0.1"
PATIENCE_SECONDS = 180


def demonstrate() -> None:
    images = list(samples())
    with tempfile.TemporaryDirectory() as folder, _service(Path(folder)) as (url, dicom_port, _):
        say(f"Sending {len(images)} mammograms by C-STORE to MAMMOQC@{HOST}:{dicom_port}.")
        _send(images, dicom_port)
        table = Table("Image", "Outcome", "Score", "First hint", box=None, caption=CREDIT)
        for image in images:
            result = _result(url, image.SOPInstanceUID)
            hint = next((f"{h.category} ({h.confidence:.0%})" for h in result.hints), result.reason)
            score = "" if result.score is None else f"{result.score:.1f}"
            colour = "green" if result.outcome == "pass" else "yellow"
            table.add_row(image.ImageComments, f"[{colour}]{result.outcome}", score, hint)
        Console().print(table)
        if sys.stdin.isatty():
            with suppress(EOFError):
                input(f"\nThe review page is at {url}. Press Enter to stop and remove it. ")


def keep_running() -> None:
    from mammoqc_service.demo import clinic

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        say("Simulating a month of a small clinic. This takes about half a minute.")
        clinic.fill(Path(folder, "data"), mammoqc.load(starter_folder()), women())
        with _service(Path(folder)) as (url, dicom_port, service):
            print(
                f"The clinic is SIMULATED. {CREDIT}.\n\n"
                f"Quality figures  {url}/#/quality\n"
                f"Records          {url}/#/records\n"
                f"Flags to review  {url}/\n"
                f"In the room      {url}/#/room\n"
                f"Your own images  MAMMOQC@{HOST}:{dicom_port}, by C-STORE\n\n"
                "Press Ctrl+C to stop the service and remove its data.",
                flush=True,
            )
            service.wait()
            raise _stopped(Path(folder))


def _stopped(folder: Path) -> MammoqcError:
    return MammoqcError(f"the service stopped:\n{(folder / 'log').read_text()}")


@contextmanager
def _service(folder: Path) -> Iterator[tuple[str, int, subprocess.Popen[bytes]]]:
    http_port, dicom_port = _free_ports()
    url, log = f"http://{HOST}:{http_port}", folder / "log"
    command = [
        *(sys.executable, "-m", "mammoqc_cli", "serve"),
        *("--model", str(starter_folder()), "--data-dir", str(folder / "data")),
        *("--http-port", str(http_port), "--dicom-port", str(dicom_port)),
    ]
    # Without the user's settings, which could point at a real database.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("MAMMOQC_")}
    plain["MAMMOQC_ROOM_CLEAR_SECONDS"] = "86400"  # so that the room page is not empty
    say("Starting `mammoqc serve` with the starter model.")
    with (
        log.open("wb") as file,
        subprocess.Popen(command, env=plain, stdout=file, stderr=file) as service,
    ):
        try:
            for _ in _patiently("the service to start"):
                if service.poll() is not None:
                    raise _stopped(folder)
                with suppress(httpx.HTTPError):
                    _get(f"{url}/readyz")
                    break
            yield url, dicom_port, service
        finally:
            service.terminate()
            service.wait()  # after Ctrl+C, Popen would not


def _send(images: list[Dataset], port: int) -> None:
    sender = AE("DEMO")
    for kind in {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}:
        sender.add_requested_context(*kind)
    association = sender.associate(HOST, port, ae_title="MAMMOQC")
    try:
        if not association.is_established or any(
            association.send_c_store(image).get("Status") != 0 for image in images
        ):
            raise MammoqcError("the service did not take the images")
    finally:
        association.release()


def _result(url: str, uid: str) -> Result:
    for _ in _patiently("a result"):
        result = Result.model_validate(_get(f"{url}/v1/images/{uid}").json())
        if result.status != "queued":
            break
    return result


def _get(url: str) -> httpx.Response:
    return httpx.get(url, timeout=30, trust_env=False).raise_for_status()  # with no proxy


def _patiently(what: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.2)
    raise MammoqcError(f"gave up waiting for {what}")


def _free_ports() -> tuple[int, int]:
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]
