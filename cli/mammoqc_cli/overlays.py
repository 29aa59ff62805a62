"""`score --overlays`: a picture for each scored file."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from mammoqc.cpus import usable_cpus
from mammoqc.files import OVERLAY_ENDING
from mammoqc.inference.batching import map_ahead
from mammoqc.mammogram import Mammogram, Unjudged
from mammoqc.model import Model
from mammoqc.overlay import overlay_png
from mammoqc.result import Result


def score_with_overlays(
    model: Model, paths: Sequence[Path], folder: Path
) -> Iterator[tuple[Path, Result]]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def draw(read: tuple[Path, Mammogram | Unjudged]) -> tuple[Path, Result]:
        path, image = read
        if isinstance(image, Unjudged):
            return path, Result.unjudged(image, model.id)
        (assessment,) = model.assess([image])
        if assessment.result.status == "scored":
            # Archives reuse names such as IM0001 in every folder.
            place = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]
            picture = folder / f"{path.name[:80]}.{place}{OVERLAY_ENDING}"
            picture.touch(mode=0o600)
            picture.write_bytes(overlay_png(image, assessment))
        return path, assessment.result

    return map_ahead(draw, model.read_all(*paths), usable_cpus())
