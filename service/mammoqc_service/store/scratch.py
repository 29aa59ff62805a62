"""Folders for the copy of the database that a backup or a restore works on.

The copy holds patient data, and a command that is killed leaves it behind. A folder is locked
while its command runs, so any process can tell those that were left.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mammoqc_service.runtime import logs

_PREFIX = "mammoqc-unfinished-"


@contextmanager
def folder_in(parent: Path) -> Iterator[Path]:
    delete_abandoned(parent)
    with TemporaryDirectory(prefix=_PREFIX, dir=parent) as name, _locked(Path(name), wait=True):
        yield Path(name)


def delete_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*/"):
        with suppress(OSError), _locked(folder, wait=False):
            if len(list(folder.iterdir())) > 1:  # with only its lock, it may have just been made
                shutil.rmtree(folder)
                logs.warning("unfinished_copy_deleted")


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    descriptor = os.open(folder / "lock", os.O_RDWR | (os.O_CREAT if wait else 0), 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
