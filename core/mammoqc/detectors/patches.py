"""`artefacts` and `novelty` in bundles without a small network: the backbone sees every image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mammoqc.artefacts import ARTEFACTS
from mammoqc.detectors.base import Measurement, require_known
from mammoqc.detectors.patch_findings import artefact_finding, novelty_finding
from mammoqc.imaging.preprocessing import Case
from mammoqc.imaging.scene import Scene
from mammoqc.inference import backbone
from mammoqc.inference.patch_networks import BANK_FILE, HEAD_FILE
from mammoqc.inference.runtime import Runtime

NOVELTY_CONFIDENCE = 0.3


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
                "artefacts": artefact_finding(case, scene, self._names, logits[i]),
                "novelty": novelty_finding(
                    case, scene, distances[i], summaries[i], NOVELTY_CONFIDENCE
                ),
            }
            for i, (case, scene) in enumerate(zip(cases, scenes, strict=True))
        ]
