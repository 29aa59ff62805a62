"""The scoring loop, the same under `serve` and under Celery.

The loop claims jobs and saves results. Each job has a thread, which takes its file through a
decoder process and then to the model. So an image that hangs its decoder delays no other.
"""

import ctypes
import os
import threading
import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import cv2

import mammoqc
from mammoqc.cpus import usable_cpus
from mammoqc.decoders import DecoderPool
from mammoqc.errors import MammoqcError
from mammoqc.mammogram import Mammogram, Unjudged
from mammoqc.measurements.motion import POSSIBLE
from mammoqc.result import Result
from mammoqc_service.equipment import usual
from mammoqc_service.errors import FileLost, Unavailable
from mammoqc_service.pipeline import erasing, recording, scoring
from mammoqc_service.pipeline.recording import ScoredImage
from mammoqc_service.pipeline.stage import Stage
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.store import jobs, locks, workers
from mammoqc_service.store.counters import Tally
from mammoqc_service.store.jobs import Job
from mammoqc_service.store.storage import Storage

POLL_SECONDS = 2  # finds jobs whose message was lost, and expired leases
_RETRY_SECONDS = 2
_WORTH_RETRYING = {"decoder_crashed", "decoder_timeout", "unreadable_file"}


class Worker:
    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        cv2.setNumThreads(1)  # each image has its own thread already
        cpus = max(usable_cpus() // settings.workers, 1)
        decoders = settings.decoders or max(cpus, 2)  # so that one is left if another hangs
        self._decoders = DecoderPool(decoders, timeout=settings.decode_seconds)
        self._decoding = Stage(decoders)
        # No job is claimed before a decoder has started: a kill meanwhile would count against it.
        warming = ThreadPoolExecutor(1).submit(self._decoders.read, Path(os.devnull))
        self.model = mammoqc.load(
            settings.model,
            provider=settings.provider,
            threads=settings.threads or cpus,
            rules=settings.rules,
        )
        scoring.self_test(self.model)  # missing GPU libraries show only when the model runs
        with suppress(AttributeError):  # glibc would keep the 120 MB that loading has freed
            ctypes.CDLL(None).malloc_trim(0)
        self.storage = Storage(settings)
        warming.result()
        self._id = uuid.uuid4().hex
        self._score_in_batch = self.model.batcher(self._score, settings.batch_size)
        self._scoring = Stage(self._score_in_batch.capacity)
        self._capacity = decoders + max(self._score_in_batch.capacity, settings.batch_size)
        self._threads = ThreadPoolExecutor(self._capacity, "job")
        self._draining = threading.Lock()
        self._claimed: dict[Future[ScoredImage], Job] = {}
        self._busy_since: dict[Hashable, float] = {}
        self._progress = time.monotonic()
        self._paused_until = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Renew the leases and the heartbeat. On exit, wait for the claimed images."""
        with self.storage.database.write() as tx:
            workers.publish(tx, self.model.id, self.model.bundle.manifest.calibration)
        self._report()
        done = threading.Event()
        keeper = threading.Thread(target=self._keep, args=[done], daemon=True)
        keeper.start()
        logs.info("worker_ready", model=self.model.id, provider=self.model.provider)
        try:
            yield
        finally:
            self._stop.set()
            with self._draining:
                done.set()
                keeper.join()
                self._decoders.close()
                with suppress(Unavailable), self.storage.database.write() as tx:
                    workers.leave(tx, self._id)

    def work_until_stopped(self, pause: Callable[[float], object]) -> None:
        while not self._stop.is_set():
            self.drain()
            pause(POLL_SECONDS)

    def drain(self) -> None:
        """Work until no job is due. Any thread may call this."""
        with self._draining:
            try:
                while self._claim():
                    ready, _ = wait(self._claimed, 0.1, FIRST_COMPLETED)
                    self._finish(
                        [future for future in self._claimed if future.done()] if ready else []
                    )
            except Exception as error:
                logs.failure("worker_failed", error)
                self._give_up(blameless=isinstance(error, MammoqcError))

    def _claim(self) -> bool:
        """Claim jobs up to the capacity. True while this worker has any."""
        self._progress = time.monotonic()
        room = self._capacity - len(self._claimed)
        resting = self._stop.is_set() or self._progress < self._paused_until
        if room and not resting and not any(job.alone for job in self._claimed.values()):
            try:
                with self.storage.database.read() as tx:
                    due = jobs.any_due(tx)
                if due:
                    with self.storage.database.write_concurrently() as tx:
                        seconds = self._settings.lease_seconds
                        claimed = jobs.claim(tx, room, seconds, idle=not self._claimed)
                    for job in claimed:
                        self._claimed[self._threads.submit(self._work, job)] = job
            except Unavailable as error:
                self._pause(error)
        return bool(self._claimed)

    def _work(self, job: Job) -> ScoredImage:
        if job.attempts > (limit := self._settings.max_attempts):
            reason = f"A worker died each of the {limit} times that it held this image alone."
            return self._unjudged(Unjudged("failed", "worker_died", reason))
        with self._scoring.expecting(job.priority):
            return self._decode_and_score(job)

    def _decode_and_score(self, job: Job) -> ScoredImage:
        with self._decoding.entered(job.priority), self._watched(job):
            started = time.monotonic()
            image, seconds = self._decode(job), time.monotonic() - started
        if isinstance(image, Unjudged):
            return self._unjudged(image)
        image = self._with_usual_detail(image)
        with self._scoring.entered(job.priority):
            scored = self._score_in_batch(image)
        return replace(scored, seconds={**scored.seconds, "decode": seconds})

    def _decode(self, job: Job) -> Mammogram | Unjudged:
        try:
            with self.storage.spool.fetch(job.spool_key) as path:
                image = self._decoders.read(path)
            if isinstance(image, Unjudged) and image.status == "failed":
                self.storage.check_spool()  # a mount that went away is not the file's fault
            return image
        except FileLost:
            self.storage.check_spool()
            return Unjudged("failed", "file_lost", "The file is not in the spool. Send it again.")

    def _with_usual_detail(self, image: Mammogram) -> Mammogram:
        """The device's usual values matter only where motion is suspected."""
        detail, device = image.detail, image.header.device
        if not (device and detail and detail.motion and detail.motion.log_odds >= POSSIBLE):
            return image
        with self.storage.database.read() as tx:
            return replace(image, detail=replace(detail, usual=usual.of_device(tx, device)))

    def _score(self, mammograms: list[Mammogram]) -> list[ScoredImage]:
        with self._watched(threading.get_ident()):
            return scoring.score(self.model, mammograms)

    def _unjudged(self, image: Unjudged) -> ScoredImage:
        return ScoredImage(Result.unjudged(image, self.model.id))

    @contextmanager
    def _watched(self, step: Hashable) -> Iterator[None]:
        self._busy_since[step] = time.monotonic()
        try:
            yield
        finally:
            del self._busy_since[step]

    def _finish(self, ready: list[Future[ScoredImage]]) -> None:
        finished: dict[Job, ScoredImage] = {}
        again: dict[Job, bool] = {}  # and whether it was tried
        for future in ready:
            job = self._claimed[future]
            try:
                scored = future.result()
            except Unavailable as error:
                logs.failure("file_not_fetched", error, id=job.image_id)
                self._pause_if_storage_is_away()
                again[job] = False
                continue
            retry = scored.result.reason_code in _WORTH_RETRYING
            if retry and job.attempts < self._settings.max_attempts:
                logs.warning("decoder_failed", id=job.image_id, attempt=job.attempts)
                again[job] = True
            else:
                finished[job] = scored
        if ready:
            self._save(finished, again)
        for future in ready:
            del self._claimed[future]

    def _save(self, finished: dict[Job, ScoredImage], again: dict[Job, bool]) -> None:
        """Retry while the database is away. A repeat writes nothing, as the job is gone."""
        keys = [job.keys for job in (*finished, *again)]
        while True:
            try:
                with locks.writing_images(self.storage.database, keys) as tx:
                    tally, devices = Tally(), self._settings.max_devices
                    saved = {
                        job: scored.result
                        for job, scored in finished.items()
                        if recording.finish(tx, job, scored, tally, devices)
                    }
                    tally.save(tx)
                    skipped = [job.image for job in saved if saved[job].status == "skipped"]
                    erasing.give_up_files(tx, skipped)
                    for job, tried in again.items():
                        jobs.release(tx, job, _RETRY_SECONDS, tried=tried)
                break
            except Unavailable as error:
                logs.failure("results_not_saved", error)
                if self._stop.wait(_RETRY_SECONDS):
                    return  # the leases run out, and another worker scores them
                self._progress = time.monotonic()
        for job, result in saved.items():
            logs.info(result.status, id=job.image_id, reason_code=result.reason_code)

    def _pause_if_storage_is_away(self) -> None:
        """If storage works, only one file has a problem, and the others need not wait."""
        try:
            if time.monotonic() >= self._paused_until:
                self.storage.check_spool()
                self.storage.check_space()
        except Unavailable as error:
            self._pause(error)

    def _pause(self, error: Unavailable) -> None:
        logs.failure("worker_waiting", error)
        self._paused_until = time.monotonic() + _RETRY_SECONDS

    def _keep(self, done: threading.Event) -> None:
        while not done.wait(self._settings.lease_seconds / 5):
            oldest = min([self._progress, *self._busy_since.copy().values()])
            if time.monotonic() - oldest > self._settings.stall_seconds:
                logs.warning("worker_stalled")
                os._exit(1)
            try:
                self._report()
            except Exception as error:
                logs.failure("leases_not_renewed", error)

    def _report(self) -> None:
        seconds = self._settings.lease_seconds
        with self.storage.database.write_concurrently(locks.WORKERS) as tx:
            jobs.renew(tx, self._claimed.copy().values(), seconds)
            workers.report(tx, self._id, self.model.id, self.model.provider, seconds)

    def _give_up(self, *, blameless: bool) -> NoReturn:
        """Exit, to be restarted: Celery would carry on with a worker that cannot work."""
        with suppress(Exception), self.storage.database.write() as tx:
            for job in self._claimed.values() if blameless else ():
                jobs.release(tx, job, 0, tried=False)
            workers.leave(tx, self._id)
        os._exit(1)
