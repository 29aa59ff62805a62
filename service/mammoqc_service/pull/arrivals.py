"""Receiving what a retrieval sends. Each instance goes to a file as it arrives."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_END
from pathlib import Path

from mammoqc_service.dicom.identity import Identity, identity_of
from mammoqc_service.dicom.receiving import Caller, Status
from mammoqc_service.errors import TooLarge, Unavailable

STORED, NOT_ASKED_FOR, NOT_WRITTEN = 0x0000, 0x0124, 0xA700
LARGEST_BYTES = 2048 << 20


@dataclass(frozen=True)
class Arrival:
    path: Path
    identity: Identity


class Arrivals:
    def __init__(self, folder: Path, idle_seconds: float) -> None:
        self.folder, self.idle_seconds = folder, idle_seconds
        self.largest_bytes, self.heard_at = LARGEST_BYTES, 0.0
        self.disk_error: OSError | None = None
        self._expected: tuple[Callable[[Identity], bool], list[Arrival]] | None = None
        folder.mkdir(mode=0o700, exist_ok=True)
        self._clear()

    @property
    def is_expecting(self) -> bool:
        return self._expected is not None

    @contextmanager
    def expecting(self, is_asked_for: Callable[[Identity], bool]) -> Iterator[list[Arrival]]:
        """A list that fills as instances arrive. Their files are deleted when the block ends."""
        arrived: list[Arrival] = []
        self._expected = is_asked_for, arrived
        try:
            yield arrived
        finally:
            self._expected = None
            self._clear()
        if self.disk_error:
            raise self.disk_error

    def open(self) -> "_File":
        return _File(self)

    def store(self, received: Callable[[], "_File"], caller: Caller) -> Status:
        if not (expected := self._expected):
            return Status(NOT_ASKED_FOR)
        try:
            file = received()
        except (Unavailable, TooLarge):
            return Status(NOT_WRITTEN)
        is_asked_for, arrived = expected
        identity = identity_of(file.path)
        if not (identity.instance and is_asked_for(identity)):
            return Status(NOT_ASKED_FOR)
        file.kept = True
        arrived.append(Arrival(file.path, identity))
        return Status(STORED)

    def aborted(self, error: Exception) -> None:
        """The retrieval is then incomplete, and is repeated or reported."""

    def _clear(self) -> None:
        for path in self.folder.iterdir():
            path.unlink(missing_ok=True)


class _File:
    """It is opened for each write, so a file that outlives its retrieval holds no disk space."""

    def __init__(self, arrivals: Arrivals) -> None:
        self._arrivals, self.path = arrivals, arrivals.folder / uuid.uuid4().hex
        self.kept = self._exists = False

    def write(self, data: bytes) -> None:
        arrivals = self._arrivals
        if not arrivals.is_expecting:
            raise Unavailable("spool", "no retrieval is under way")
        arrivals.heard_at = time.monotonic()
        try:
            with self.path.open("r+b" if self._exists else "xb") as file:
                self._exists, size = True, file.seek(0, SEEK_END) + file.write(data)
        except FileNotFoundError:
            raise Unavailable("spool", "its retrieval has ended") from None
        except OSError as error:
            arrivals.disk_error = error
            raise Unavailable("disk", "it cannot be written") from None
        if size > arrivals.largest_bytes:
            raise TooLarge("the instance is too large")

    def close(self) -> None:
        if not self.kept:
            self.path.unlink(missing_ok=True)
