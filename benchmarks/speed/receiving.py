"""C-STORE from DCMTK's storescu: to DCMTK's storescp, and to our listener with no worker."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from mammoqc_service.listener import Listener
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.runtime.network import listen
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage
from testkit.senders import dcmtk, dcmtk_program
from testkit.servers import free_port, until

from .files import UNCOMPRESSED, Files, copies

IMAGES, ROUNDS = 20, 5


def measure(files: Files, folder: Path) -> list[dict[str, object]]:
    images = copies(files[UNCOMPRESSED][0], folder / "copies", IMAGES)
    receivers = {
        "storescp": _storescp,
        "storescp +B, which does not parse": partial(_storescp, "+B"),
        "mammoqc, which also syncs the file": _listener,
    }
    rounds = [
        {name: _time(receiver, images, folder) for name, receiver in receivers.items()}
        for _ in range(ROUNDS)
    ]
    return [
        {
            "Receiver": name,
            "ms an image": 1000 * median(times[name] for times in rounds),
            "Times storescp's": median(times[name] / times["storescp"] for times in rounds),
        }
        for name in receivers
    ]


def send(port: int, images: list[Path]) -> None:
    dcmtk("storescu", port, *images).check_returncode()


def _time(receiver, images: list[Path], folder: Path) -> float:
    with TemporaryDirectory(dir=folder) as own, receiver(folder=Path(own)) as port:
        until(lambda: dcmtk("echoscu", port).returncode == 0)
        os.sync()
        started = time.monotonic()
        send(port, images)
        return (time.monotonic() - started) / len(images)


@contextmanager
def _storescp(*options: str, folder: Path) -> Iterator[int]:
    port = free_port()
    command = [dcmtk_program("storescp"), "--max-pdu", "131072", *options, "-od", folder, str(port)]
    with subprocess.Popen(command, env=os.environ | {"TCP_NODELAY": "1"}) as process:
        try:
            yield port
        finally:
            process.kill()


@contextmanager
def _listener(folder: Path) -> Iterator[int]:
    port, storage = free_port(), Storage(Settings(data_dir=folder))
    listener = Listener(listen("127.0.0.1", port, "dicom_port"), Intake(storage, lambda: None))
    listener.start()
    try:
        yield port
    finally:
        listener.close()
        storage.database.close()
