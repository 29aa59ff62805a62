"""The files that a user means by a list of files and folders."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from mammoqc.errors import MammoqcError

OVERLAY_ENDING = ".overlay.png"
CACHE_ENDING = ".mammoqc-cache"
REPORT_NOTICE = "PATIENT-DATA.txt"  # in the folder of every report

# Left by file managers and archivers. Names that start with a dot are passed over too.
_LITTER = frozenset(
    {
        "thumbs.db",
        "desktop.ini",
        "__macosx",
        "@eadir",
        "$recycle.bin",
        "system volume information",
        "lost+found",
    }
)


def find_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Every file at or under `paths`, whatever its extension, once, each folder in name order."""
    roots = list(paths)
    for root in roots:  # before the first file, so that a typing error costs no work
        try:
            root.stat()
        except OSError as error:
            raise MammoqcError(f"Cannot read {root}: {error.strerror}.") from None
    return _walk(roots)


def _walk(roots: list[Path]) -> Iterator[Path]:
    seen: set[tuple[int, int] | Path] = set()
    pending = roots[::-1]
    while pending:
        path = pending.pop()
        try:
            status = path.stat()
        except OSError:
            yield path  # a dangling link: reading it fails, so the missing image is reported
            continue
        # Some network file systems number no inodes.
        identity = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        if identity in seen:
            continue
        seen.add(identity)
        if stat.S_ISDIR(status.st_mode):
            pending += sorted(_entries(path), reverse=True)
        else:
            yield path


def _entries(folder: Path) -> list[Path]:
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise MammoqcError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    return [e for e in entries if not (is_litter(e.name) or _is_our_own(e))]


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _is_our_own(path: Path) -> bool:
    """Reports and overlays hold copies of outliers, which must not come back as new patients."""
    return path.name.endswith((OVERLAY_ENDING, CACHE_ENDING)) or os.path.lexists(
        path / REPORT_NOTICE
    )
