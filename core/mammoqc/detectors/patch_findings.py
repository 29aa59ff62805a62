"""From the values of a scene's patches to the image's raw value, hints and heat map."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ARTEFACTS
from mammoqc.detectors.base import HEAT_SHRINK, Measurement
from mammoqc.detectors.logits import log_odds, softmax
from mammoqc.imaging.preprocessing import Case
from mammoqc.imaging.scene import GRID, Scene
from mammoqc.mammogram import Box
from mammoqc.result import Hint

# A raw value is the mean of the image's worst patches: few for an artefact, which may be small,
# and more for novelty, so that a clip or a marker is not enough.
TOP_PATCHES, NOVEL_PATCHES = 3, 12
LESSER_HINT = 0.7  # after the first, an artefact is named only if its patches are this likely


def worst(values: Floats, count: int = TOP_PATCHES) -> float:
    return float(np.sort(values)[-count:].mean())


def likely_artefacts(names: Sequence[str], chances: Floats) -> list[str]:
    """Those worth a hint. Of several that are likely, the one that covers more comes first."""
    by_name = dict(zip(names, chances[:, 1:].T, strict=True))
    first, *others = sorted(names, key=lambda name: -np.square(by_name[name]).sum())
    return [first, *(name for name in others if worst(by_name[name]) >= LESSER_HINT)]


def artefact_finding(
    case: Case,
    scene: Scene,
    names: Sequence[str],
    logits: Floats,
    confidence: Callable[[str], float] | None = None,
) -> Measurement:
    """`names` are the classes after "ordinary". Without `confidence`, it is the classifier's."""
    occupied = scene.occupied()
    if not occupied.any():
        return Measurement(None)
    chances = softmax(logits) * occupied[:, None]
    hints = []
    for name in likely_artefacts(names, chances):
        own = chances[:, 1 + names.index(name)]
        box = _box(case, scene, own, own >= 0.5 * own.max())
        width, height = (side * case.mammogram.spacing_mm for side in box[2:])
        category, looks_like = ARTEFACTS[name]
        evidence = f"A region of about {width:.0f} by {height:.0f} mm looks like {looks_like}."
        sure = round(float(np.clip(confidence(name) if confidence else worst(own), 0.01, 0.99)), 2)
        hints.append(Hint(category=category, confidence=sure, evidence=evidence, box=box))
    heat = _on_frame(case, scene, chances[:, 1:].sum(1))
    return Measurement(worst(log_odds(logits)[occupied]), hints, heat)


def novelty_finding(
    case: Case, scene: Scene, distances: Floats, summary: Floats, confidence: float
) -> Measurement:
    occupied = scene.occupied()
    if not occupied.any():
        return Measurement(None, features=summary)
    usual = np.median(distances[occupied])
    excess = (
        np.clip((distances - usual) / (distances[occupied].max() - usual + 1e-6), 0, 1) * occupied
    )
    hint = Hint(
        category="other",
        confidence=confidence,
        evidence="A region is unlike any in the ordinary images that the model learned from.",
        box=_box(case, scene, excess + 1e-6, occupied & (excess >= 0.6 * excess.max())),
    )
    heat = _on_frame(case, scene, excess**2)
    return Measurement(worst(distances[occupied], NOVEL_PATCHES), [hint], heat, summary)


def _box(case: Case, scene: Scene, strength: Floats, chosen: Mask) -> Box:
    """Round the connected group of chosen patches that is strongest in all."""
    _, groups = cv2.connectedComponents(chosen.reshape(GRID).astype(np.uint8))
    strongest = np.bincount(groups.ravel(), strength * chosen).argmax()
    return scene.window.box(groups == strongest, case.breast.shape)


def _on_frame(case: Case, scene: Scene, values: Floats) -> Floats:
    grid = values.reshape(GRID).astype(np.float32)
    return scene.window.paste(grid, case.breast.shape, HEAT_SHRINK)
