"""A bundle's memory of whom and what it learned from, as hashes that mean nothing without a key.

Patient ids are short enough to guess, so plain hashes would give them away to whoever is handed
the bundle. The key stays behind, beside the bundle's folder.
"""

import hmac
import json
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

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
    hashes: frozenset[str]

    def overlap(self, entry: Entry) -> Overlap | None:
        """The closest tie between this image and those that the bundle learned from."""
        known = {kind for kind, mark in _marks(self.key, entry).items() if mark in self.hashes}
        if "pixels" in known:
            named = entry.header.sop_instance_uid is not None
            return "duplicate" if named and "instance" not in known else "image"
        if "instance" in known:
            return "image"
        return "patient" if known else None

    def trained_on(self, entry: Entry) -> bool:
        """Whether the networks saw this image's patient, and not only the calibration."""
        return not self.hashes.isdisjoint(_training_marks(self.key, entry))

    def write(self, more: Iterable[Entry], folder: Path) -> None:
        """Write these hashes, and those of more images, into a bundle that is being made."""
        hashes = self.hashes | {mark for entry in more for mark in _marks(self.key, entry).values()}
        content = {"format_version": FORMAT_VERSION, "key_id": _key_id(self.key)}
        (folder / FILE).write_text(json.dumps(content | {"hashes": sorted(hashes)}), "utf-8")


def write_fingerprints(
    entries: Iterable[Entry], training: Iterable[Entry], folder: Path, out: Path
) -> None:
    """Write the hashes into `folder`, the future bundle `out`, and the key beside `out`."""
    out = out.resolve()
    key = _key_at(out.with_name(out.name + KEY_SUFFIX))
    trained = frozenset(mark for entry in training for mark in _training_marks(key, entry))
    Fingerprints(key, trained).write(entries, folder)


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
                return Fingerprints(key, frozenset(content["hashes"]))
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


def _marks(key: bytes, entry: Entry) -> dict[str, str]:
    facts = {
        "pixels": None if entry.blank else entry.digest,  # blank images are all alike
        "instance": entry.header.sop_instance_uid,
        "study": entry.header.study_instance_uid,
        "patient": None if entry.patient == entry.digest else entry.patient,
    }
    return {kind: _hash(key, f"{kind}/{fact}") for kind, fact in facts.items() if fact}


def _training_marks(key: bytes, entry: Entry) -> list[str]:
    return [_hash(key, f"trained/{fact}") for fact in (entry.patient, entry.digest)]


def _key_id(key: bytes) -> str:
    return _hash(key, "key")


def _hash(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(errors="backslashreplace"), "sha256")[:8].hex()
