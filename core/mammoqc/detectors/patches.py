"""The two detectors that read the backbone's patches.

`artefacts` is a classifier taught by simulated faults, and names what it finds. `novelty` is each
patch's distance to the nearest ordinary one, and so also sees what nobody thought to simulate.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ARTEFACTS
from mammoqc.detectors.base import HEAT_SHRINK, Measurement, require_known
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.imaging.preprocessing import Case
from mammoqc.imaging.scene import GRID, Scene
from mammoqc.inference import backbone
from mammoqc.inference.runtime import Runtime
from mammoqc.mammogram import Box
from mammoqc.result import Hint

HEAD_FILE = "artefacts.onnx"
BANK_FILE = "novelty.onnx"
# A raw value is the mean of the image's worst patches: few for an artefact, which may be small,
# and more for novelty, so that a clip or a marker is not enough.
TOP_PATCHES, NOVEL_PATCHES = 3, 12
LESSER_HINT = 0.7  # after the first, an artefact is named only if it is at least this likely


class PatchSettings(BaseModel, frozen=True):
    artefacts: list[str]  # the classifier's outputs, after "ordinary"


class Patches:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._names = PatchSettings.model_validate(settings).artefacts
        require_known(self._names, ARTEFACTS, folder)
        self._backbone = runtime.load(folder / backbone.GRAPH_FILE)
        self._head = runtime.load(folder / HEAD_FILE)
        self._bank = runtime.load(folder / BANK_FILE)

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        scenes = [Scene.of(case) for case in cases]
        patches = backbone.describe(self._backbone, scenes)
        (logits,), (distances, summaries) = self._head(patches), self._bank(patches)
        return [
            {
                "artefacts": self._artefacts(case, scene, logits[i]),
                "novelty": _novelty(case, scene, distances[i], summaries[i]),
            }
            for i, (case, scene) in enumerate(zip(cases, scenes, strict=True))
        ]

    def _artefacts(self, case: Case, scene: Scene, logits: Floats) -> Measurement:
        occupied = scene.occupied()
        if not occupied.any():
            return Measurement(None)
        chances = softmax(logits) * occupied[:, None]
        by_artefact = dict(zip(self._names, chances[:, 1:].T, strict=True))
        # Among artefacts that are all likely, the one that covers more comes first.
        ranked = sorted(by_artefact, key=lambda name: -np.square(by_artefact[name]).sum())
        named = [n for n in ranked if n == ranked[0] or worst(by_artefact[n]) >= LESSER_HINT]
        hints = [_name(case, scene, name, by_artefact[name]) for name in named]
        heat = _on_frame(case, scene, chances[:, 1:].sum(1))
        return Measurement(worst(log_odds(logits)[occupied]), hints, heat)


def _name(case: Case, scene: Scene, name: str, chances: Floats) -> Hint:
    box = _box(case, scene, chances, chances >= 0.5 * chances.max())
    width, height = (side * case.mammogram.spacing_mm for side in box[2:])
    category, looks_like = ARTEFACTS[name]
    return Hint(
        category=category,
        confidence=round(min(worst(chances), 0.99), 2),
        evidence=f"A region of about {width:.0f} by {height:.0f} mm looks like {looks_like}.",
        box=box,
    )


def _novelty(case: Case, scene: Scene, distances: Floats, summary: Floats) -> Measurement:
    occupied = scene.occupied()
    if not occupied.any():
        return Measurement(None, features=summary)
    usual = np.median(distances[occupied])
    excess = (
        np.clip((distances - usual) / (distances[occupied].max() - usual + 1e-6), 0, 1) * occupied
    )
    hint = Hint(
        category="other",
        confidence=0.3,
        evidence="A region is unlike any in the ordinary images that the model learned from.",
        box=_box(case, scene, excess + 1e-6, occupied & (excess >= 0.6 * excess.max())),
    )
    return Measurement(
        worst(distances[occupied], NOVEL_PATCHES),
        [hint],
        _on_frame(case, scene, excess**2),
        summary,
    )


def worst(values: Floats, count: int = TOP_PATCHES) -> float:
    return float(np.sort(values)[-count:].mean())


def _box(case: Case, scene: Scene, strength: Floats, chosen: Mask) -> Box:
    """Round the connected group of chosen patches that is strongest in all."""
    _, groups = cv2.connectedComponents(chosen.reshape(GRID).astype(np.uint8))
    strongest = np.bincount(groups.ravel(), strength * chosen).argmax()
    return scene.window.box(groups == strongest, case.breast.shape)


def _on_frame(case: Case, scene: Scene, values: Floats) -> Floats:
    grid = values.reshape(GRID).astype(np.float32)
    return scene.window.paste(grid, case.breast.shape, HEAT_SHRINK)
