"""Exposure and placement: small classifiers that see the whole frame, and the header."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats
from mammoqc.calibration.confidence import Confidence
from mammoqc.detectors.base import HEAT_SHRINK, Measurement, require_known
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.imaging.frame_features import exposure_features, placement_features
from mammoqc.imaging.preprocessing import Case, bounds
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Category, Hint

EVIDENCE = {
    "cut_off": "The top or bottom edge of the image cuts off much of the breast.",
    "off_centre": "The breast is pushed against the top or bottom edge of the image.",
    "front_cut_off": "The far edge of the image cuts off the front of the breast.",
    "barely_in_field": "Very little of the breast is in the image.",
    "off_chest_wall": "The breast does not lie against the chest-wall edge of the image.",
    "too_dark": "The tissue is too dark to read.",
    "too_bright": "Much of the tissue is clipped at white.",
    "washed_out": "The image has almost no contrast.",
    "starved": "Noise drowns the tissue, as when the dose is far too low.",
}
# An implant or a paddle also upsets the frame's numbers, and is then the better explanation.
MOST_CONFIDENCE = 0.9
CERTAIN = 20.0  # as log odds
WHOLE_BREAST_VIEWS = (None, "CC", "MLO", "ML", "LM", "LMO")


class FrameSettings(BaseModel, frozen=True):
    faults: list[str]  # the classifier's outputs, after "ordinary"
    confidence: Confidence | None = None


class FrameDetector:
    name: ClassVar[str]
    category: ClassVar[Category]

    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        own = FrameSettings.model_validate(settings)
        self._faults, self._confidence = own.faults, own.confidence
        require_known(self._faults, EVIDENCE, folder)
        self._classifier = runtime.load(folder / f"{self.name}.onnx")

    def features(self, case: Case) -> Floats:
        raise NotImplementedError

    def with_header(self, case: Case, seen: Measurement) -> Measurement:
        raise NotImplementedError

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        features = np.stack([self.features(case) for case in cases])
        (logits,) = self._classifier(features)
        return [
            {self.name: self.with_header(case, self._read(case, logits[i]))}
            for i, case in enumerate(cases)
        ]

    def _read(self, case: Case, logits: Floats) -> Measurement:
        chances = softmax(logits)[1:]
        odds = float(log_odds(logits))
        sure = self._confidence(self.category, [odds]) if self._confidence else chances.sum()
        hint = Hint(
            category=self.category,
            confidence=round(MOST_CONFIDENCE * float(sure), 2),
            evidence=EVIDENCE[self._faults[chances.argmax()]],
            box=bounds(case.breast),
        )
        middle = slice(HEAT_SHRINK // 2, None, HEAT_SHRINK)
        heat = 0.4 * case.breast[middle, middle].astype(np.float32)
        return Measurement(odds, [hint], heat)


class Placement(FrameDetector):
    """Only bundles of 0.2.0 and earlier have it. The positioning checks do this job now."""

    name, category = "placement", "improper_placement"

    def features(self, case: Case) -> Floats:
        return placement_features(case)

    def with_header(self, case: Case, seen: Measurement) -> Measurement:
        """Views that are meant to show only a part of the breast are not judged on it."""
        header = case.mammogram.header
        meant = (
            header.partial_view or header.implant_displaced or header.view not in WHOLE_BREAST_VIEWS
        )
        return Measurement(None) if meant else seen


class Exposure(FrameDetector):
    name, category = "exposure", "incorrect_exposure"

    def features(self, case: Case) -> Floats:
        return exposure_features(case)

    def with_header(self, case: Case, seen: Measurement) -> Measurement:
        """Processing can make an aborted exposure look normal, so the machine's word counts."""
        if not case.mammogram.header.exposure_aborted:
            return seen
        evidence = "The header says that the exposure was aborted."
        hint = seen.hints[0].model_copy(update={"confidence": 1.0, "evidence": evidence})
        return Measurement(max(seen.raw or 0, CERTAIN), [hint], seen.heat)
