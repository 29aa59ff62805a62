"""The general networks that judge a scene's patches. Every bundle has the starter model's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.scene import Scene
from mammoqc.inference import backbone
from mammoqc.inference.runtime import Runtime

SMALL_NETWORK_FILE = "small_network.onnx"
HEAD_FILE = "artefacts.onnx"
BANK_FILE = "novelty.onnx"
# The two classifiers make different mistakes, so the small one still counts beside the backbone's.
SMALL_NETWORK_WEIGHT = 0.4


@dataclass(frozen=True)
class PatchValues:
    logits: Floats  # (patch, class)
    distances: Floats  # from each patch to the nearest ordinary one
    features: Floats  # (patch, feature), from the last network that ran


class PatchNetworks:
    def __init__(self, folder: Path, runtime: Runtime) -> None:
        self._small = runtime.load(folder / SMALL_NETWORK_FILE)
        self._backbone = runtime.load(folder / backbone.GRAPH_FILE)
        self._head = runtime.load(folder / HEAD_FILE)
        self._bank = runtime.load(folder / BANK_FILE)

    def estimate(self, scenes: Sequence[Scene]) -> list[PatchValues]:
        """By the small network, which was taught to give what `refine` gives."""
        outputs = self._small(backbone.pictures(scenes))
        return [PatchValues(*values) for values in zip(*outputs, strict=True)]

    def refine(
        self, scenes: Sequence[Scene], estimates: Sequence[PatchValues]
    ) -> list[PatchValues]:
        """By the backbone, with its classifier and its bank of ordinary patches."""
        patches = backbone.describe(self._backbone, scenes)
        (logits,), (distances, _) = self._head(patches), self._bank(patches)
        estimated = np.stack([estimate.logits for estimate in estimates])
        logits += SMALL_NETWORK_WEIGHT * (estimated - logits)
        return [PatchValues(*values) for values in zip(logits, distances, patches, strict=True)]
