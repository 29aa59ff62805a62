"""Reading an archive into the cache, once and on every core."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mammoqc.cpus import usable_cpus
from mammoqc.decoders import DecoderPool
from mammoqc.files import find_files
from mammoqc.imaging.preprocessing import prepare
from mammoqc.mammogram import Unjudged
from mammoqc.progress import say, tracked
from mammoqc_training.cache import Cache, Entry

CHUNK = 256  # files handed to the threads at a time


@dataclass(frozen=True)
class Archive:
    entries: list[Entry]  # every readable mammogram, blank ones and copies too
    unjudged: dict[Path, Unjudged]

    def reasons(self) -> dict[str, int]:
        return dict(Counter(file.reason_code for file in self.unjudged.values()))


def read_archive(
    paths: Sequence[Path], cache: Cache, patient_pattern: re.Pattern[str] | None = None
) -> Archive:
    own = cache.folder.resolve()  # it may lie inside the archive
    files = [path for path in find_files(paths) if own not in path.resolve().parents]
    archive = Archive([], {})
    cpus = usable_cpus()
    with DecoderPool(cpus) as decoders, ThreadPoolExecutor(cpus) as threads:
        read = partial(_read, cache, decoders)
        chunks = (files[start : start + CHUNK] for start in range(0, len(files), CHUNK))
        found = (image for chunk in chunks for image in threads.map(read, chunk))
        for path, image in tracked(zip(files, found, strict=True), "Reading", len(files)):
            if isinstance(image, Unjudged):
                archive.unjudged[path] = image
            else:
                archive.entries.append(_with_patient(image, patient_pattern))

    say(f"Read {len(archive.entries)} mammograms from {len(files)} files.")
    for reason, count in sorted(archive.reasons().items()):
        say(f"  {count} left out: {reason}")
    if nameless := sum(entry.patient == entry.digest for entry in archive.entries):
        say(
            f"  {nameless} name no patient or study, so each counts as a patient of its own. "
            "If their paths name the patient, set patient_pattern."
        )
    return archive


def _read(cache: Cache, decoders: DecoderPool, path: Path) -> Entry | Unjudged:
    try:
        if entry := cache.find(path):
            return entry
    except FileNotFoundError:
        pass  # it went away after the listing, which the reader will report
    image = decoders.read(path)
    if isinstance(image, Unjudged):
        taken = image.header.acquisition and image.header.acquisition.without_operator()
        return replace(image, header=replace(image.header, acquisition=taken))
    return cache.store(path, prepare(image))


def _with_patient(entry: Entry, pattern: re.Pattern[str] | None) -> Entry:
    if pattern and (match := pattern.search(entry.path.as_posix())):
        return replace(entry, patient=match[1 if pattern.groups else 0])
    return entry if entry.patient else replace(entry, patient=entry.digest)
