"""A bundle's memory of whom and what it learned from, as hashes that mean nothing without a key.

Patient ids are short enough to guess, so plain hashes would give them away to whoever is handed
the bundle. The key stays behind, beside the bundle's folder.
"""

import hmac
import json
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from mammoqc.errors import MammoqcError
from mammoqc_training.cache import Entry

FILE = "fingerprints.json"
FORMAT_VERSION = 1
KEY_SUFFIX = ".key"

Overlap = Literal["image", "duplicate", "patient"]


class Uncheckable(MammoqcError):
    """Nothing can be said about leakage. The message says why."""


@dataclass(frozen=True)
class Fingerprints:
    key: bytes
    hashes: NDArray[np.uint64]  # sorted; as a set of strings they would take far more memory

    def overlap(self, entry: Entry) -> Overlap | None:
        """The closest tie between this image and those that the bundle learned from."""
        known = {kind for kind, fact in _facts(entry).items() if self._has(f"{kind}/{fact}")}
        instance, study = entry.header.sop_instance_uid, entry.header.study_instance_uid
        if "instance" in known or self._has(f"scored/{instance}"):
            return "image"
        if "pixels" in known:
            return "duplicate" if instance else "image"
        return "patient" if known or self._has(f"scored/{study}") else None

    def trained_on(self, entry: Entry) -> bool:
        """Whether the networks saw this image's patient, and not only the calibration."""
        return any(map(self._has, _training_marks(entry)))

    def made_from(self, uids: Iterable[str]) -> bool:
        """Whether the bundle was given the pixels of an image or study with one of these UIDs."""
        return any(self._has(f"{kind}/{uid}") for uid in uids for kind in ("instance", "study"))

    def with_images(self, entries: Iterable[Entry]) -> Self:
        return self.adding(f"{kind}/{fact}" for e in entries for kind, fact in _facts(e).items())

    def with_scores(self, uids: Iterable[str]) -> Self:
        """Of the images and studies whose stored scores a calibration was fitted to."""
        return self.adding(f"scored/{uid}" for uid in uids)

    def adding(self, marks: Iterable[str]) -> Self:
        more = np.fromiter((_hash(self.key, mark) for mark in marks), np.uint64)
        return replace(self, hashes=np.union1d(self.hashes, more))

    def write(self, folder: Path) -> None:
        """Write the hashes into a bundle that is being made."""
        with (folder / FILE).open("w", encoding="ascii") as file:
            file.write(f'{{"format_version": {FORMAT_VERSION}, "key_id": "{_key_id(self.key)}", ')
            file.write('"hashes": [')
            file.writelines(f'{", " if i else ""}"{h:016x}"' for i, h in enumerate(self.hashes))
            file.write("]}")

    def _has(self, mark: str) -> bool:
        wanted = np.uint64(_hash(self.key, mark))
        return wanted in self.hashes[np.searchsorted(self.hashes, wanted) :][:1]


def write_fingerprints(
    entries: Iterable[Entry], training: Iterable[Entry], folder: Path, out: Path
) -> None:
    """Write the hashes into `folder`, the future bundle `out`, and the key beside `out`."""
    out = out.resolve()
    none = Fingerprints(_key_at(out.with_name(out.name + KEY_SUFFIX)), np.empty(0, np.uint64))
    trained = none.adding(mark for entry in training for mark in _training_marks(entry))
    trained.with_images(entries).write(folder)


def read_fingerprints(bundle: Path, key_file: Path | None = None) -> Fingerprints:
    """Without `key_file`, try each key beside the bundle, so that a renamed one finds its own."""
    if not (bundle / FILE).is_file():
        raise Uncheckable("the model keeps no record of its training patients")
    content = json.loads((bundle / FILE).read_bytes())
    if content["format_version"] > FORMAT_VERSION:
        raise Uncheckable("the model's record of its training patients needs a newer mammoqc")
    for path in [key_file] if key_file else sorted(bundle.resolve().parent.glob(f"*{KEY_SUFFIX}")):
        if os.access(path, os.R_OK) and path.is_file():
            key = path.read_bytes().strip()
            if _key_id(key) == content["key_id"]:
                hashes = np.fromiter((int(h, 16) for h in content["hashes"]), np.uint64)
                return Fingerprints(key, np.sort(hashes))
    if key_file:
        raise MammoqcError(f"{key_file} is not the key that was written with this model")
    raise Uncheckable("the key that training wrote is not beside the model. Name it with --key")


def _key_at(path: Path) -> bytes:
    """A key that is there already stays, as an earlier model may need it."""
    if not path.exists():
        path.touch(mode=0o600)
    if not path.read_bytes().strip():
        path.write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    return path.read_bytes().strip()


def _facts(entry: Entry) -> dict[str, str]:
    facts = {
        "pixels": None if entry.blank else entry.digest,  # blank images are all alike
        "instance": entry.header.sop_instance_uid,
        "study": entry.header.study_instance_uid,
        "patient": None if entry.patient == entry.digest else entry.patient,
    }
    return {kind: fact for kind, fact in facts.items() if fact}


def _training_marks(entry: Entry) -> list[str]:
    return [f"trained/{fact}" for fact in (entry.patient, entry.digest)]


def _key_id(key: bytes) -> str:
    return f"{_hash(key, 'key'):016x}"


def _hash(key: bytes, text: str) -> int:
    return int.from_bytes(hmac.digest(key, text.encode(errors="backslashreplace"), "sha256")[:8])
