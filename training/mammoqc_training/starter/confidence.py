"""Fitting the chance that a hint is right, on patients that no network has learned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from mammoqc.artefacts import ARTEFACTS
from mammoqc.calibration.confidence import Confidence, bounded
from mammoqc.cpus import usable_cpus
from mammoqc.detectors.cascade import hint_evidence
from mammoqc.detectors.frame import Exposure
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.detectors.patch_findings import likely_artefacts
from mammoqc.imaging.preprocessing import Window
from mammoqc.imaging.scene import Scene
from mammoqc.inference.batching import map_ahead
from mammoqc.inference.patch_networks import PatchNetworks
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import tracked
from mammoqc.result import Category
from mammoqc.simulation import FAULTS
from mammoqc_training.starter.examples import Examples

# Most examples have a fault, but few real images do. The examples are weighted to this share.
FAULTY_SHARE = 0.02
# Real images hold things that no example has, so this share of all hints is taken to be wrong.
SURPRISE = 0.02


@dataclass(frozen=True)
class Outcome:
    category: Category
    evidence: Sequence[float]
    right: bool
    weight: float


def fit_artefact_confidence(examples: Examples, folder: Path) -> Confidence:
    networks, names = PatchNetworks(folder, Runtime(threads=1)), list(ARTEFACTS)
    weights = _weights(examples)

    def outcomes(i: int) -> list[Outcome]:
        scenes = [Scene(Window(0, 0, 1, 1), examples.pictures[i])]
        logits = networks.refine(scenes, networks.estimate(scenes))[0].logits[scenes[0].occupied()]
        named = likely_artefacts(names, softmax(logits)) if len(logits) else []
        true = _categories(examples.faults[i])
        return [
            Outcome(category, hint_evidence(names, logits, category), category in true, weights[i])
            for category in dict.fromkeys(ARTEFACTS[name].category for name in named)
        ]

    found = map_ahead(outcomes, range(len(weights)), usable_cpus())
    hints = [one for some in tracked(found, "Hinting", len(weights)) for one in some]
    return fit_confidence(hints, sorted({artefact.category for artefact in ARTEFACTS.values()}))


def fit_exposure_confidence(examples: Examples, folder: Path) -> Confidence:
    (logits,) = Runtime().load(folder / f"{Exposure.name}.onnx")(examples.exposure)
    rows = zip(log_odds(logits), examples.faults, _weights(examples), strict=True)
    category = Exposure.category
    hints = [Outcome(category, [odds], category in _categories(f), w) for odds, f, w in rows]
    return fit_confidence(hints, [category])


def fit_confidence(outcomes: Sequence[Outcome], categories: Sequence[Category]) -> Confidence:
    """Each category's base rate is drawn toward the common one, as some have few wrong hints."""
    columns = np.array(
        [[*bounded(o.evidence), *(o.category == name for name in categories)] for o in outcomes]
    )
    right = np.array([outcome.right for outcome in outcomes])
    weights = np.array([outcome.weight for outcome in outcomes])
    fitted = LogisticRegression(max_iter=1000).fit(
        np.concatenate([columns, columns[right]]),
        np.concatenate([right, np.zeros(right.sum(), bool)]),
        np.concatenate([weights, SURPRISE * weights[right]]),
    )
    slopes, own = np.split(fitted.coef_[0], [-len(categories)])
    intercepts = dict(zip(categories, (own + fitted.intercept_[0]).tolist(), strict=True))
    return Confidence(weights=slopes.tolist(), intercepts=intercepts)


def _weights(examples: Examples) -> list[float]:
    faulty = np.array([bool(faults) for faults in examples.faults])
    each_faulty = FAULTY_SHARE / (1 - FAULTY_SHARE) * (~faulty).sum() / faulty.sum()
    return list(np.where(faulty, each_faulty, 1))


def _categories(faults: Sequence[str]) -> set[Category]:
    return {FAULTS[name].category for name in faults}
