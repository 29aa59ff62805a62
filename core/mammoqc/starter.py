"""The starter model: our fitted files from this package, and the backbone from its publisher."""

import shutil
from pathlib import Path

from mammoqc.bundle import MANIFEST, read_manifest, staging
from mammoqc.errors import MammoqcError
from mammoqc.inference.backbone import copy_weights
from mammoqc.storage import cache_home

PACKAGED = Path(__file__).with_name("starter_model")
NOTICE = "Scored by the starter model. Its threshold is not fitted to your own images."


def write_starter(out: Path) -> None:
    """Write it as an ordinary bundle, which then needs no network."""
    with staging(out) as folder:
        for path in PACKAGED.iterdir():
            shutil.copyfile(path, folder / path.name)
        copy_weights(folder)


def starter_folder() -> Path:
    """The bundle among the user's downloads, made on first use."""
    folder = cache_home() / f"starter-{read_manifest(PACKAGED).id}"
    try:
        if not folder.exists():
            write_starter(folder)
    except (OSError, MammoqcError) as error:
        if not (folder / MANIFEST).exists():  # else another process got there first
            raise MammoqcError(f"cannot set up the starter model: {error}") from None
    return folder
