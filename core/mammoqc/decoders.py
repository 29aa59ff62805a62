"""Reading in child processes, so that a file that crashes or hangs a decoder harms no other."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from multiprocessing import Pipe
from pathlib import Path
from queue import LifoQueue
from typing import Self

from mammoqc.errors import MammoqcError
from mammoqc.inference.batching import map_ahead
from mammoqc.mammogram import Mammogram, Unjudged
from mammoqc.reading import FileBytes

_COMMAND = (sys.executable, "-P", "-m", "mammoqc.decoder_process")
_START_SECONDS = 60
_START_ATTEMPTS = 3
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc keeps the buffers of one image for the next, which saves faulting them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(96 << 20),
}


class DecoderPool:
    """Up to `processes` children, started when first needed and replaced when they fail."""

    def __init__(self, processes: int, timeout: float = 60) -> None:
        if processes < 1:
            raise ValueError("A decoder pool needs at least one process.")
        self._decoders = [_Decoder(timeout) for _ in range(processes)]
        # Last in, first out: a light load keeps using one warm child.
        self._idle: LifoQueue[_Decoder] = LifoQueue()
        for decoder in self._decoders:
            self._idle.put(decoder)

    def read(self, path: Path | FileBytes) -> Mammogram | Unjudged:
        """Read one file, waiting for a free child. Any thread may call this."""
        decoder = self._idle.get()
        try:
            return decoder.read(path if isinstance(path, FileBytes) else Path(path).absolute())
        finally:
            self._idle.put(decoder)

    def map(self, paths: Iterable[Path]) -> Iterator[Mammogram | Unjudged]:
        """Read files in parallel, and give them in order."""
        return map_ahead(self.read, paths, len(self._decoders))

    def close(self) -> None:
        """End the children. A read in progress raises RuntimeError: its file is not to blame."""
        for decoder in self._decoders:
            decoder.interrupt()
        returned = [self._idle.get() for _ in self._decoders]
        for decoder in returned:
            decoder.stop()
            self._idle.put(decoder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Child:
    def __init__(self) -> None:
        self.parent = os.getpid()
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [*_COMMAND, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )

    def receive(self, timeout: float) -> Mammogram | Unjudged:
        if not self.connection.poll(timeout):
            raise TimeoutError
        answer: Mammogram | Unjudged = self.connection.recv()
        return answer


class _Decoder:
    """One place in the pool. Only `interrupt` may be called by a thread that does not hold it."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._child: _Child | None = None
        self._closed = False

    def read(self, path: Path | FileBytes) -> Mammogram | Unjudged:
        try:
            return self._hand_over(path).receive(self._timeout)
        except TimeoutError:
            failure = "decoder_timeout", f"Decoding took more than {self._timeout:g} s."
        except (EOFError, OSError):
            failure = "decoder_crashed", "The decoder crashed or ran out of memory on this file."
        except BaseException:
            self.stop()  # or its late answer would be taken for the next file's
            raise
        self.stop()
        self._check_open()
        return Unjudged("failed", *failure)

    def interrupt(self) -> None:
        self._closed = True
        if child := self._child:
            child.process.kill()

    def stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.process.kill()
            child.connection.close()
            with contextlib.suppress(subprocess.TimeoutExpired):  # stuck on a dead network mount
                child.process.wait(5)

    def _hand_over(self, path: Path | FileBytes) -> _Child:
        """Give the path to a child that confirms it. A death before that is not the file's."""
        if self._child and self._child.parent != os.getpid():
            self._child = None  # after a fork, two processes would take each other's answers
        for _ in range(_START_ATTEMPTS):
            self._check_open()
            with contextlib.suppress(EOFError, OSError):
                child = self._child = self._child or _Child()
                child.connection.send((path, self._timeout))
                if child.connection.poll(_START_SECONDS):
                    child.connection.recv_bytes()
                    return child
            self.stop()
        self._check_open()
        raise MammoqcError("The decoder process does not start. Its error is on standard error.")

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("The decoder pool is closed.")
