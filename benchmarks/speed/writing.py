"""How many images a second PostgreSQL's locks allow, with a stand-in for decoding and scoring.

The rest is the service's own code: intake of small files, the workers' loop, closing and upkeep.
Every image gets the result and the preview of one real film.
"""

import multiprocessing
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing.synchronize import Barrier, Event
from pathlib import Path
from unittest.mock import patch

import psutil
import sqlalchemy as sa
from pydicom import uid

import mammoqc
from mammoqc.reading import read
from mammoqc_service.drift import watching
from mammoqc_service.pipeline import scoring, upkeep
from mammoqc_service.pipeline.closing import close_quiet
from mammoqc_service.pipeline.intake import Incoming, Intake, Origin
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.pipeline.worker import Worker
from mammoqc_service.runtime import repeating
from mammoqc_service.settings import Settings
from mammoqc_service.store import clock, locks, postgresql
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database
from mammoqc_service.store.jobs import Priority
from mammoqc_service.store.storage import Storage
from testkit.mean_grey import MeanGreyModel
from testkit.senders import image, to_bytes
from testkit.servers import PostgreSQL, until

from .files import UNCOMPRESSED, Files

SERIAL_IMAGES, IMAGES, LISTENERS, SENDERS, WORKERS = 200, 800, 2, 3, 2
_ORIGIN = Origin("dicom", Actor("ae:PACS"), Priority.LIVE)
_SPAWN = multiprocessing.get_context("spawn")


def measure(files: Files, bundle: Path, folder: Path) -> list[dict[str, object]]:
    [scored] = scoring.score(mammoqc.load(bundle), [read(files[UNCOMPRESSED][0])])
    with PostgreSQL() as server:
        short = {"study_quiet_seconds": 0, "keep_scored_days": 0, "keep_previews_days": 0}
        new = partial(Settings, model=bundle, decoders=2, min_free_mb=1, **short)
        held = _lock_times(new(data_dir=folder / "1", database_url=server.new_database()), scored)
        with patch.object(Database, "write_concurrently", lambda self, *_: self.write()):
            in_turns = _lock_times(
                new(data_dir=folder / "0", database_url=server.new_database()), scored
            )
        settings = new(data_dir=folder / "2", database_url=server.new_database())
        figures = _under_load(
            settings.model_copy(update={"study_quiet_seconds": 2}), scored, server
        )
    alone = held.pop("the whole database", 0)
    figures["Under the lock of the whole database, ms an image"] = alone
    figures |= {f"Under the lock of {name}, ms an image": ms for name, ms in held.items()}
    figures["Images a second that the locks allow, worked out"] = 1000 / (
        alone + max(held.values(), default=0)
    )
    figures["The same if all writers took turns"] = 1000 / in_turns.total()
    return [{"Figure": name, "Value": value} for name, value in figures.items()]


def _lock_times(settings: Settings, scored: ScoredImage) -> Counter[str]:
    """One image at a time, so that nothing waits, and with one transaction for each."""
    intake, stop = Intake(Storage(settings), lambda: None), threading.Event()
    storage, worker = intake.storage, _worker(settings, scored, stop)
    with worker.running(), _timing_locks() as seconds:
        for study in _studies(SERIAL_IMAGES):
            for content in study:
                _submit(intake, content)
                worker.drain()
            close_quiet(storage, stop)
        upkeep.keep_time(storage, clock.Ticker())
        upkeep.expire(storage)
        watching.watch(storage)
    return Counter({name: 1000 * total / SERIAL_IMAGES for name, total in seconds.items()})


@contextmanager
def _timing_locks() -> Iterator[Counter[str]]:
    """From the statement that takes a lock which all studies share, to the end of the commit."""
    seconds, since = Counter[str](), {}
    taken_by = {
        "the whole database": re.escape(postgresql.write_locks(None)),
        "arrivals": re.escape(postgresql.write_locks([locks.ARRIVALS]).split(";")[-1]),
    }

    def before(connection: sa.Connection, _: object, statement: str, *__: object) -> None:
        if re.match("INSERT INTO (counters|daily_counts)", statement):
            since.setdefault(connection.connection.dbapi_connection, ("sums", time.monotonic()))

    def after(connection: sa.Connection, _: object, statement: str, *__: object) -> None:
        for name in (name for name, text in taken_by.items() if re.search(text, statement)):
            since.setdefault(connection.connection.dbapi_connection, (name, time.monotonic()))

    def end(connection: object, _: object) -> None:
        if taken := since.pop(connection, None):
            seconds[taken[0]] += time.monotonic() - taken[1]

    listeners = [
        (sa.Engine, "before_cursor_execute", before),
        (sa.Engine, "after_cursor_execute", after),
        (sa.Pool, "checkin", end),
    ]
    for listener in listeners:
        sa.event.listen(*listener)
    try:
        yield seconds
    finally:
        for listener in listeners:
            sa.event.remove(*listener)


def _under_load(settings: Settings, scored: ScoredImage, server: PostgreSQL) -> dict[str, float]:
    """Until every image has its result."""
    database = Storage(settings).database
    ready, done = _SPAWN.Barrier(LISTENERS + WORKERS + 1), _SPAWN.Event()
    roles = [_listen] * LISTENERS + [partial(_work, scored)] * WORKERS
    processes = [_SPAWN.Process(target=role, args=[settings, ready, done]) for role in roles]

    def finished() -> bool:
        time.sleep(0.1)
        with database.read() as tx:
            return tx.scalar(sa.text("SELECT count(*) FROM results")) == IMAGES

    def processor_seconds() -> tuple[float, float]:
        parent = psutil.Process(server.process.pid)
        ours = sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)
        return ours, sum(sum(one.cpu_times()[:4]) for one in (parent, *parent.children()))

    try:
        for process in processes:
            process.start()
        ready.wait(300)
        started, before = time.monotonic(), processor_seconds()
        until(finished, 600)
        seconds, after = time.monotonic() - started, processor_seconds()
    finally:
        done.set()
        for process in processes:
            process.join()
    return {
        "Images a second, measured": IMAGES / seconds,
        "Processor time of the roles, ms an image": 1000 * (after[0] - before[0]) / IMAGES,
        "Processor time of PostgreSQL, ms an image": 1000 * (after[1] - before[1]) / IMAGES,
    }


def _listen(settings: Settings, ready: Barrier, done: Event) -> None:
    intake, stop = Intake(Storage(settings), lambda: None), threading.Event()
    studies = list(_studies(IMAGES // LISTENERS))
    ready.wait()
    threading.Thread(target=upkeep.keep_up, args=[intake.storage, stop], daemon=True).start()
    repeating.start(partial(close_quiet, intake.storage, stop), stop, "closing_failed")
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(lambda study: [_submit(intake, one) for one in study], studies))
    done.wait()


def _work(scored: ScoredImage, settings: Settings, ready: Barrier, done: Event) -> None:
    worker = _worker(settings, scored, threading.Event())
    with worker.running():
        ready.wait()
        while not done.wait(0.05):
            worker.drain()


def _worker(settings: Settings, scored: ScoredImage, stop: threading.Event) -> Worker:
    with patch("mammoqc.load", lambda folder, **_: MeanGreyModel(folder)):
        worker = Worker(settings, stop)
    worker._work = lambda _: scored
    return worker


def _studies(images: int) -> Iterator[list[bytes]]:
    """Of four views each. Writing each file with pydicom would take longer than storing it."""
    study, instance = "2.25." + "1" * 39, "2.25." + "2" * 39
    small = {"Rows": 64, "Columns": 64, "PixelData": bytes(range(64)) * 64}
    views = [
        to_bytes(
            image(
                StudyInstanceUID=study,
                SOPInstanceUID=instance,
                ImageLaterality=view[0],
                ViewPosition=view[1:],
                **small,
            )
        )
        for view in ("RCC", "LCC", "RMLO", "LMLO")
    ]

    def another() -> bytes:
        return uid.generate_uid(None).ljust(len(study), "0").encode()

    for _ in range(images // len(views)):
        own = another()
        yield [v.replace(study.encode(), own).replace(instance.encode(), another()) for v in views]


def _submit(intake: Intake, content: bytes) -> None:
    with closing(Incoming(intake.storage)) as incoming:
        incoming.write(content)
        intake.accept(incoming, _ORIGIN)
