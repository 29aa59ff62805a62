"""The list of detectors, and the panel of them that a bundle asks for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mammoqc.detectors.base import Detector, Measurement, require_known
from mammoqc.detectors.cascade import Cascade
from mammoqc.detectors.cvae import Cvae
from mammoqc.detectors.erosion import Erosion
from mammoqc.detectors.frame import Exposure, Placement
from mammoqc.detectors.patches import Patches
from mammoqc.detectors.pectoral import Pectoral
from mammoqc.imaging.preprocessing import Case
from mammoqc.inference.runtime import Runtime

DETECTORS: dict[str, type[Detector]] = {
    "cvae": Cvae,
    "erosion": Erosion,
    "pectoral": Pectoral,
    "cascade": Cascade,
    "patches": Patches,
    "placement": Placement,
    "exposure": Exposure,
}


class Panel:
    def __init__(self, settings: dict[str, dict[str, Any]], folder: Path, runtime: Runtime) -> None:
        require_known(settings, DETECTORS, folder)
        self.detectors = {
            name: DETECTORS[name](own, folder, runtime) for name, own in settings.items()
        }

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        merged: list[dict[str, Measurement]] = [{} for _ in cases]
        for detector in self.detectors.values() if cases else ():
            for so_far, more in zip(merged, detector.measure(cases), strict=True):
                so_far.update(more)
        return merged
