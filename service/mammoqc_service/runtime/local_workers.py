"""The worker processes of `serve`: started, woken, restarted and stopped."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from typing import Protocol

from mammoqc.errors import MammoqcError
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings

_SPAWN = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
_LONGEST_BACKOFF = 30
_HEARTBEAT_SECONDS = 1


class Worker(Protocol):
    def running(self) -> AbstractContextManager[None]: ...

    def work_until_stopped(self, pause: Callable[[float], object]) -> None: ...


NewWorker = Callable[[Settings, threading.Event], Worker]  # called in the child, so picklable


class LocalWorkers:
    def __init__(self, settings: Settings, new_worker: NewWorker) -> None:
        self._settings, self._new_worker = settings, new_worker
        self._children = [_Child(settings, new_worker) for _ in range(settings.workers)]
        self._stopping, self._replacing = threading.Event(), threading.Lock()

    def wait_until_ready(self) -> None:
        """Raise what kept a worker from starting, such as a bad bundle or missing CUDA."""
        for place, child in enumerate(self._children):
            child.wait_until_ready()
            threading.Thread(target=self._supervise, args=[place], daemon=True).start()

    def wake(self) -> None:
        for child in self._children:
            child.wake()

    def check(self) -> None:
        since = time.monotonic() - self._settings.lease_seconds
        if not any(child.ready and child.heard_at > since for child in self._children):
            raise MammoqcError("no worker is running")

    def stop(self) -> None:
        with self._replacing:
            self._stopping.set()
        deadline = time.monotonic() + self._settings.drain_seconds
        for child in self._children:
            child.process.terminate()
        for child in self._children:
            child.process.join(max(deadline - time.monotonic(), 0))
            child.process.kill()

    def _supervise(self, place: int) -> None:
        backoff = 0
        while True:
            self._children[place].watch(self._settings.stall_seconds)
            if self._stopping.wait(backoff):
                return
            logs.warning("worker_restarting", exit_code=self._children[place].process.exitcode)
            with self._replacing:
                if self._stopping.is_set():
                    return
                self._children[place] = _Child(self._settings, self._new_worker)
            try:
                self._children[place].wait_until_ready()
                backoff = 0
            except Exception as error:
                logs.failure("worker_not_started", error)
                backoff = min(2 * backoff + 1, _LONGEST_BACKOFF)


class _Child:
    def __init__(self, settings: Settings, new_worker: NewWorker) -> None:
        self.ready, self.heard_at = False, 0.0
        self._pipe, theirs = _SPAWN.Pipe()
        with theirs:
            self.process = _SPAWN.Process(target=_work, args=(settings, new_worker, theirs))
            self.process.start()

    def wait_until_ready(self) -> None:
        try:
            error = self._pipe.recv()
        except (EOFError, OSError):
            error = MammoqcError("a worker died as it started")
        if error:
            raise error
        os.set_blocking(self._pipe.fileno(), False)
        self.ready, self.heard_at = True, time.monotonic()

    def watch(self, silent_seconds: float) -> None:
        """Return once the process has ended. One that sends no heartbeat is killed."""
        with suppress(OSError):
            while self._pipe.poll(silent_seconds) and os.read(self._pipe.fileno(), 4096):
                self.heard_at = time.monotonic()
        self.ready = False
        self.process.join(_HEARTBEAT_SECONDS)
        self.process.kill()
        self.process.join()

    def wake(self) -> None:
        if self.ready:
            with suppress(OSError):  # it is dead, or has many calls waiting already
                os.write(self._pipe.fileno(), b"!")


def _work(settings: Settings, new_worker: NewWorker, pipe: Connection) -> None:
    stop, woken = threading.Event(), threading.Event()

    def finish(*_: object) -> None:
        stop.set()
        woken.set()

    def listen() -> None:
        with suppress(OSError):
            while os.read(pipe.fileno(), 4096):
                woken.set()
        finish()  # the parent is gone

    def heartbeat() -> None:
        with suppress(OSError):
            while os.write(pipe.fileno(), b"."):
                time.sleep(_HEARTBEAT_SECONDS)

    def pause(seconds: float) -> None:
        woken.wait(seconds)
        woken.clear()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until there is something to drain
    threading.Thread(target=listen, daemon=True).start()
    logs.configure("worker", settings.log_level)
    try:
        worker = new_worker(settings, stop)
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=finish).start())
        with worker.running():
            pipe.send(None)
            threading.Thread(target=heartbeat, daemon=True).start()
            worker.work_until_stopped(pause)
    except (MammoqcError, ModuleNotFoundError) as error:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the parent's SIGTERM must not raise now
        with suppress(OSError):
            pipe.send(MammoqcError(str(error)) if isinstance(error, MammoqcError) else error)
        sys.exit(1)
    except ConnectionError:  # the parent died while this one started
        sys.exit(1)
