"""The model bundle: a folder of ONNX graphs and plain arrays that a manifest vouches for."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from mammoqc.calibration.scoring import Calibration
from mammoqc.errors import BundleError, MammoqcError
from mammoqc.imaging import preprocessing

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MODEL_CARD = "MODEL_CARD.md"
DESCRIPTIVE = (MODEL_CARD, "fingerprints.json")  # they decide no score, so the id leaves them out


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    id: str = ""  # a digest of all that decides a score; set by `seal`
    preprocessing: int = preprocessing.VERSION
    detectors: dict[str, dict[str, Any]]  # each one's settings
    calibration: Calibration
    notices: list[str] = []  # added to the warnings of every result
    lacks: list[str] = []  # detectors that results list as null
    provenance: dict[str, Any]
    files: dict[str, str] = {}  # name -> SHA-256; set by `seal`


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the manifest and verify every file."""
        manifest = read_manifest(folder)
        for name, expected in manifest.files.items():
            path = folder / name
            if Path(name).name != name or not path.is_file():
                raise BundleError(f"the model {folder} is damaged: {name} is missing")
            if checksum(path) != expected:
                raise BundleError(f"the model {folder} is damaged: {name} fails its checksum")
        for twin in (quantised_twin(folder / name) for name in manifest.files):
            if twin.exists() and twin.name not in manifest.files:  # it would be run
                raise BundleError(f"the model {folder} is damaged: {twin.name} is not its own")
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> Self:
        """Make a bundle of the files in a folder, by writing their manifest."""
        paths = sorted(path for path in folder.iterdir() if path.name != MANIFEST)
        content = manifest.model_dump(mode="json")
        content["files"] = {path.name: checksum(path) for path in paths}
        content["id"] = _identify(content)
        (folder / MANIFEST).write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
        return cls(folder, Manifest.model_validate(content))


def read_manifest(folder: Path) -> Manifest:
    damaged = f"the model {folder} is damaged: {MANIFEST}"
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        version = int(content["format_version"])
    except OSError as error:
        raise BundleError(f"{folder} is not a model: {MANIFEST}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise BundleError(f"{damaged} cannot be parsed") from None
    if version > FORMAT_VERSION:
        raise BundleError(
            f"the model {folder} has format version {version}, and this mammoqc reads up to "
            f"{FORMAT_VERSION}. Upgrade mammoqc."
        )
    try:
        manifest = Manifest.model_validate(content)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise BundleError(f"{damaged} has no valid '{field}'") from None
    if manifest.id != _identify(content):
        raise BundleError(f"{damaged} was changed after it was written")
    if manifest.preprocessing > preprocessing.VERSION:
        raise BundleError(f"the model {folder} needs a newer preprocessing. Upgrade mammoqc.")
    return manifest


def refuse_to_overwrite(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise MammoqcError(f"{out} exists already. Choose another place, or remove it.")


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """A folder that becomes `out` once the block succeeds, so nobody sees half a bundle."""
    refuse_to_overwrite(out)
    given = out.is_dir()  # empty, and perhaps a mount point whose parent may not be written
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".staging.", dir=out if given else out.parent
    ) as parent:
        folder = Path(parent) / "bundle"
        folder.mkdir()
        yield folder
        if given:
            for path in sorted(folder.iterdir(), key=lambda path: path.name == MANIFEST):
                path.rename(out / path.name)
        else:
            folder.rename(out)


def quantised_twin(graph: Path) -> Path:
    """Where a bundle may hold the same graph with 8-bit weights."""
    return graph.with_suffix(".int8.onnx")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identify(content: dict[str, Any]) -> str:
    """Digest the manifest as it is stored, less what only describes the model."""
    decisive = {key: value for key, value in content.items() if key not in ("id", "provenance")}
    files = content.get("files", {})
    decisive["files"] = {name: digest for name, digest in files.items() if name not in DESCRIPTIVE}
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:16]
