"""Preprocessed images on disk, one file each, so that memory does not grow with the archive."""

import hashlib
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import TypeAdapter

from mammoqc.acquisition import Acquisition
from mammoqc.arrays import Gray
from mammoqc.detail import Detail
from mammoqc.imaging import preprocessing
from mammoqc.imaging.legibility import why_illegible
from mammoqc.imaging.preprocessing import Case, Window
from mammoqc.mammogram import Header, Mammogram, Pose
from mammoqc.storage import whole

VERSION = 4  # raised when the reader gives other pixels or facts, so that files are read again
# Many images say the same here, and share one string in memory.
SHARED = ("study_instance_uid", "patient_id", "site", "device", "view")
# Only the checks read these, so they stay on disk until an image is scored.
_FOR_CHECKS = TypeAdapter(tuple[Acquisition | None, Detail | None])


@dataclass(frozen=True, slots=True)
class Entry:
    """What stays in memory of a cached image."""

    path: Path
    key: str  # its name in the cache
    digest: str  # of its working pixels, so the same for copies in another format or pose
    patient: str  # empty if the header names neither patient nor study
    header: Header
    blank: bool
    legible: bool = True


class Cache:
    """A private folder: it holds the images and patient ids of the archive."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder

    def find(self, path: Path) -> Entry | None:
        """The entry of a file that was stored before and has not changed since."""
        key = _key(path)
        try:
            with np.load(self._file(key)) as stored:
                facts = json.loads(stored["facts"].tobytes())
        except (FileNotFoundError, EOFError, ValueError, BadZipFile):  # or torn by a power cut
            return None
        return entry_of(path, key, facts)

    def store(self, path: Path, case: Case) -> Entry:
        key, mammogram = _key(path), case.mammogram
        taken = mammogram.header.acquisition
        for_checks = taken and taken.without_operator(), mammogram.detail
        facts = {
            "header": asdict(replace(mammogram.header, acquisition=None)),
            "for_checks": _FOR_CHECKS.dump_python(for_checks, mode="json"),
            "pose": asdict(mammogram.pose),
            "spacing_mm": mammogram.spacing_mm,
            "spacing_stated": mammogram.spacing_stated,
            "warnings": mammogram.warnings,
            "window": asdict(case.window),
            "digest": hashlib.sha256(mammogram.pixels.tobytes()).hexdigest()[:32],
            "blank": case.blank,
            "legible": not why_illegible(case),
        }
        with whole(self._file(key)) as partial, partial.open("wb") as file:
            np.savez(
                file,
                facts=np.frombuffer(json.dumps(facts, default=np.generic.item).encode(), np.uint8),
                pixels=mammogram.pixels,
                masks=np.packbits([case.breast, case.solid]),
                crop=case.crop,
            )
        return entry_of(path, key, facts)

    def crop(self, entry: Entry) -> Gray:
        with np.load(self._file(entry.key)) as stored:
            return np.asarray(stored["crop"])

    def case(self, entry: Entry) -> Case:
        with np.load(self._file(entry.key)) as stored:
            facts, pixels = json.loads(stored["facts"].tobytes()), stored["pixels"]
            masks = np.unpackbits(stored["masks"], count=2 * pixels.size)
            crop = stored["crop"]
        breast, solid = masks.reshape(2, *pixels.shape) > 0
        content = facts["pose"].pop("content")
        pose = Pose(**facts["pose"], content=content and tuple(content))
        warnings = tuple(facts["warnings"])
        acquisition, detail = _FOR_CHECKS.validate_python(facts["for_checks"])
        header = replace(entry.header, acquisition=acquisition)
        mammogram = Mammogram(
            header, pixels, facts["spacing_mm"], pose, warnings, facts["spacing_stated"], detail
        )
        return Case(mammogram, breast, solid, Window(**facts["window"]), crop)

    def _file(self, key: str) -> Path:
        return self.folder / "images" / key[:2] / f"{key}.npz"


def batches(entries: Sequence[Entry], size: int) -> list[Sequence[Entry]]:
    return [entries[start : start + size] for start in range(0, len(entries), size)]


def entry_of(path: Path, key: str, facts: dict[str, Any]) -> Entry:
    said = facts["header"] | {"orientation": tuple(facts["header"]["orientation"])}
    header = Header(**said | {name: sys.intern(said[name]) for name in SHARED if said[name]})
    patient = header.patient_id or header.study_instance_uid or ""
    return Entry(path, key, facts["digest"], patient, header, facts["blank"], facts["legible"])


def _key(path: Path) -> str:
    stat = path.stat()
    identity = (str(path.resolve()), stat.st_size, stat.st_mtime_ns, VERSION, preprocessing.VERSION)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
