"""`artefacts` and `novelty`: a small network for every image, and the backbone when in doubt.

`artefacts` is a classifier taught by simulated faults, and names what it finds. `novelty` is each
patch's distance to the nearest ordinary one, and so also sees what nobody thought to simulate.
The small network estimates both. The more suspect its estimate, the more the backbone's values
replace it, so no score jumps where the two paths meet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ARTEFACTS, ORDINARY
from mammoqc.calibration.confidence import Confidence
from mammoqc.calibration.familiarity import KnownLooks, familiar_share
from mammoqc.detectors.base import Measurement, require_known
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.detectors.patch_findings import (
    NOVEL_PATCHES,
    artefact_finding,
    novelty_finding,
    worst,
)
from mammoqc.imaging.levels import grey_levels
from mammoqc.imaging.preprocessing import Case
from mammoqc.imaging.scene import Scene
from mammoqc.inference.patch_networks import PatchNetworks, PatchValues
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Category

SITE_HEAD_FILE = "site_artefacts.onnx"
SITE_BANK_FILE = "site_novelty.onnx"
NOVELTY_CONFIDENCE = 0.02  # such a hint names nothing, so nearly any other should come before it
LOOK_FEATURES = 24  # of the small network's, which are in the order of their variance


class SiteSettings(BaseModel, frozen=True):
    """What training on an archive adds to the general networks."""

    looks: KnownLooks
    devices: list[str]  # that it was learned from and calibrated on
    offsets: dict[str, float]  # bring the small network's raw values level with the backbone's


class CascadeSettings(BaseModel, frozen=True):
    artefacts: list[str]  # the classifiers' outputs, after "ordinary"
    confidence: Confidence
    # For each raw value of the small network: where the backbone begins to count, and where it
    # counts fully.
    doubts: dict[str, tuple[float, float]]
    site: SiteSettings | None = None


@dataclass(frozen=True)
class Estimate:
    """What the small network makes of one image."""

    case: Case
    scene: Scene
    values: PatchValues

    @classmethod
    def of(cls, cases: Sequence[Case], networks: PatchNetworks) -> list[Self]:
        scenes = [Scene.of(case) for case in cases]
        return list(map(cls, cases, scenes, networks.estimate(scenes)))

    @property
    def summary(self) -> Floats:
        """The median patch, which a local fault does not move."""
        occupied = self.scene.occupied()
        return np.asarray(np.median(self.values.features[occupied | ~occupied.any()], axis=0))

    @property
    def looks(self) -> Floats:
        return np.concatenate([grey_levels(self.case), self.summary[:LOOK_FEATURES]])


class Cascade:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._settings = CascadeSettings.model_validate(settings)
        require_known(self._settings.artefacts, ARTEFACTS, folder)
        self._always = runtime.backbone == "always"
        self._networks = PatchNetworks(folder, runtime)
        if self._settings.site:
            self._site_head = runtime.load(folder / SITE_HEAD_FILE)
            self._site_bank = runtime.load(folder / SITE_BANK_FILE)

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        site = self._settings.site
        estimates = Estimate.of(cases, self._networks)
        unfamiliar = [site.looks.unfamiliarity(e.looks) if site else 0 for e in estimates]
        familiar = [
            0 if self._is_of_new_device(case) else familiar_share(value)
            for case, value in zip(cases, unfamiliar, strict=True)
        ]
        shares = [max(self._doubt(e), 1 - f) for e, f in zip(estimates, familiar, strict=True)]

        values = [self._levelled(estimate.values) for estimate in estimates]
        if doubted := [i for i, share in enumerate(shares) if share > 0]:
            scenes, first = zip(
                *((estimates[i].scene, estimates[i].values) for i in doubted), strict=True
            )
            for i, refined in zip(doubted, self._networks.refine(scenes, first), strict=True):
                corrected = self._with_site(refined, cases[i], familiar[i])
                values[i] = _mixed(values[i], corrected, shares[i])

        return [
            self._findings(estimate, values[i], by_backbone=shares[i] > 0)
            | ({"unfamiliarity": Measurement(unfamiliar[i])} if site else {})
            for i, estimate in enumerate(estimates)
        ]

    def _doubt(self, estimate: Estimate) -> float:
        """From 0, where the small network alone decides, to 1, where the backbone does."""
        if self._always:
            return 1
        raws = raw_values(estimate.values, estimate.scene.occupied())
        doubts = (np.interp(raws[name], self._settings.doubts[name], (0, 1)) for name in raws)
        return float(max(doubts, default=0))

    def _is_of_new_device(self, case: Case) -> bool:
        """A trained model then gives the starter's values, from the backbone."""
        site, device = self._settings.site, case.mammogram.header.device
        return bool(site and device and device not in site.devices)

    def _levelled(self, values: PatchValues) -> PatchValues:
        if not (site := self._settings.site):
            return values
        logits = values.logits.copy()
        logits[:, ORDINARY] -= site.offsets["artefacts"]
        return replace(values, logits=logits, distances=values.distances + site.offsets["novelty"])

    def _with_site(self, general: PatchValues, case: Case, familiar: float) -> PatchValues:
        """The archive's corrections count for its devices, and for unnamed ones of its looks."""
        if not self._settings.site or self._is_of_new_device(case):
            return general
        if case.mammogram.header.device:
            familiar = 1  # a large fault changes an image's looks too
        patches = general.features[None]
        (corrections,), (distances, _) = self._site_head(patches), self._site_bank(patches)
        logits = general.logits + familiar * corrections[0]
        return replace(
            general, logits=logits, distances=np.minimum(general.distances, distances[0])
        )

    def _findings(
        self, estimate: Estimate, values: PatchValues, *, by_backbone: bool
    ) -> dict[str, Measurement]:
        case, scene, names = estimate.case, estimate.scene, self._settings.artefacts

        def confidence(name: str) -> float:
            category = ARTEFACTS[name].category
            evidence = hint_evidence(names, values.logits[scene.occupied()], category)
            return self._settings.confidence(category, evidence)

        artefacts = artefact_finding(case, scene, names, values.logits, confidence)
        return {
            "artefacts": replace(artefacts, by_backbone=by_backbone),
            "novelty": novelty_finding(
                case, scene, values.distances, estimate.summary, NOVELTY_CONFIDENCE
            ),
        }


def raw_values(values: PatchValues, occupied: Mask) -> dict[str, float]:
    """Empty for a scene that shows nothing."""
    if not occupied.any():
        return {}
    return {
        "artefacts": worst(log_odds(values.logits)[occupied]),
        "novelty": worst(values.distances[occupied], NOVEL_PATCHES),
    }


def hint_evidence(names: Sequence[str], logits: Floats, category: Category) -> list[float]:
    """The category's log odds in its worst patches, its extent, and that of all other faults."""
    own = np.array([False, *(ARTEFACTS[name].category == category for name in names)])
    odds = np.logaddexp.reduce(logits[:, own], 1) - np.logaddexp.reduce(logits[:, ~own], 1)
    covered = softmax(logits).sum(0)
    return [worst(odds), np.log1p(covered[own].sum()), np.log1p(covered[~own][1:].sum())]


def _mixed(estimated: PatchValues, refined: PatchValues, share: float) -> PatchValues:
    return replace(
        refined,
        logits=estimated.logits + share * (refined.logits - estimated.logits),
        distances=estimated.distances + share * (refined.distances - estimated.distances),
    )
