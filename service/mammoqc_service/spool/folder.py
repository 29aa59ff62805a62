"""A spool in a folder, local or shared."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from mammoqc_service.errors import FileLost, Unavailable


class FolderSpool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.incoming = self._folder / "incoming"  # on the same file system, to move by renaming
        for path in (self._folder, self.incoming):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync(self._folder.parent)

    def put(self, key: str, path: Path) -> None:
        with disk_errors():
            sync(path)
            path.rename(self._folder / key)
            sync(self._folder)

    @contextmanager
    def fetch(self, key: str) -> Iterator[Path]:
        if not self.has(key):
            raise FileLost
        yield self._folder / key

    def has(self, key: str) -> bool:
        with disk_errors(), suppress(FileNotFoundError), (self._folder / key).open("rb"):
            return True
        return False

    def delete(self, key: str) -> None:
        with disk_errors():
            (self._folder / key).unlink(missing_ok=True)

    def listing(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        with disk_errors():
            for path in self._folder.glob(f"{prefix}*"):
                with suppress(FileNotFoundError):
                    yield path.name, datetime.fromtimestamp(path.stat().st_mtime, UTC)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Unavailable("disk", "the disk is full") from error
        raise Unavailable("spool", f"the spool is unavailable ({error.strerror})") from error


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
