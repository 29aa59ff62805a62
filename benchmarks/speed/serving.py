"""`mammoqc serve` with its defaults, on every core, against the baseline on every core."""

import multiprocessing
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from multiprocessing.synchronize import Barrier
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

import psutil
from pydicom import dcmread, uid

import mammoqc
from mammoqc.cpus import usable_cpus
from testkit.senders import RawAssociation, data_set, dcmtk
from testkit.servers import until
from testkit.service import Installation, Role

from .baseline import Baseline
from .clock import Clock
from .files import JPEG_2000, JPEG_LOSSLESS, UNCOMPRESSED, Files, copies

IMAGES, LONE_IMAGES, STARTS = 120, 9, 3
PROPOSALS = {UNCOMPRESSED: [], JPEG_LOSSLESS: ["-xs"], JPEG_2000: ["-xv"]}


def measure(files: Files, bundle: Path, folder: Path) -> tuple[list[dict[str, object]], ...]:
    with Installation(folder, model=bundle) as site:
        service = site.role("serve")
        starts = [_start(service) for _ in range(STARTS)]
        latency = _lone(service, files[UNCOMPRESSED][0], bundle)
        worker = service.local_worker()
        with _watching_memory(worker) as resident:
            rates = [_sustained(service, kind, files[kind], folder) for kind in PROPOSALS]
        figures = {
            **latency,
            "The worker's peak memory, MB": _peak_mb(worker),
            "With its decoders, under load": max(resident) / 1e6,
            "From starting `serve` to ready, ms": 1000 * median(starts),
            "`mammoqc --help`, ms": 1000 * median(_help() for _ in range(STARTS)),
        }
    return rates, [{"Figure": name, "Value": value} for name, value in figures.items()]


def _start(service: Role) -> float:
    if service.process:
        service.stop()
    started = time.monotonic()
    service.start()
    until(lambda: service.http.get("/readyz").is_success)
    return time.monotonic() - started


def _help() -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, "-m", "mammoqc_cli", "--help"], capture_output=True, check=True)
    return time.monotonic() - started


def _lone(service: Role, file: Path, bundle: Path) -> dict[str, float]:
    """From the first byte sent until a caller who waits has the result."""
    model, ds, rounds = mammoqc.load(bundle), dcmread(file), []
    for _ in range(LONE_IMAGES):
        ds.SOPInstanceUID = uid.generate_uid()
        data = data_set(ds)
        with RawAssociation(service.dicom_port).associate() as wire:
            time.sleep(0.5)
            started = time.monotonic()
            wire.store(data, ds.SOPInstanceUID)
            received = time.monotonic()
            service.result(ds.SOPInstanceUID)
            answered = time.monotonic()
        model.score(file)
        rounds.append((received - started + time.monotonic() - answered, answered - started))
    return {
        "A lone image: receiving it, and scoring it in Python, ms": 1000
        * median(needed for needed, _ in rounds),
        "A lone image: until its result, ms": 1000 * median(taken for _, taken in rounds),
        "Their ratio": median(taken / needed for needed, taken in rounds),
    }


def _sustained(service: Role, kind: str, paths: list[Path], folder: Path) -> dict[str, object]:
    """storescu shares the cores with the service. The baseline reads its files from the disk."""
    with TemporaryDirectory(dir=folder) as own:
        images = [
            copy
            for i, path in enumerate(paths)
            for copy in copies(path, Path(own, str(i)), IMAGES // len(paths))
        ]
        plain = _baseline_rate(images[::4])
        started = time.time()
        dcmtk("storescu", service.dicom_port, *images, options=PROPOSALS[kind]).check_returncode()
        while service.metric("backlog"):
            time.sleep(1)
    results = service.results()[: len(images)]
    if any(result["status"] != "scored" for result in results):
        raise SystemExit("an image was not scored")
    finished = max(datetime.fromisoformat(result["finished_at"]) for result in results)
    ours = len(images) / (finished.timestamp() - started)
    return {
        "Files": kind,
        "Baseline, images a second": plain,
        "The service": ours,
        "Times as many": ours / plain,
    }


def _baseline_rate(images: list[Path]) -> float:
    cores = usable_cpus()
    spawn = multiprocessing.get_context("spawn")
    warm = spawn.Barrier(cores + 1)
    with spawn.Pool(cores, _warm_up, [images[0], warm]) as pool:
        warm.wait()
        started = time.monotonic()
        pool.map(_score_plainly, images, chunksize=1)
        return len(images) / (time.monotonic() - started)


def _warm_up(path: Path, warm: Barrier) -> None:
    _score_plainly(path)
    warm.wait()


_baseline = cache(Baseline)


def _score_plainly(path: Path) -> list[float]:
    return _baseline().score(path, Clock())


@contextmanager
def _watching_memory(worker: psutil.Process) -> Iterator[list[int]]:
    """Sums of resident bytes, in which shared libraries count once for each process."""
    resident, done = [], Event()

    def watch() -> None:
        while not done.wait(0.5):
            resident.append(sum(p.memory_info().rss for p in [worker, *worker.children()]))

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield resident
        finally:
            done.set()
    watching.result()


def _peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
