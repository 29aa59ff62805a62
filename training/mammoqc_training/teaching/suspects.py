"""Finding the archive's own outliers without labels, so that they are not learned as ordinary."""

from collections.abc import Sequence

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ORDINARY
from mammoqc.detectors.cascade import raw_values
from mammoqc.inference.patch_networks import PatchValues
from mammoqc_training.teaching.examples import Example

MOST_EXCUSE = 1.0  # in spreads: how much of its value an image may blame on its device


def find_suspects(real: Sequence[Example], share: float) -> set[str]:
    """Digests of the top `share` by the general classifier, and of half as many by novelty."""
    raws = [_raws(example) for example in real]
    devices = np.array([example.source.header.device or "" for example in real])
    odds, novelty = (
        _levelled(np.array([raw[name] for raw in raws]), devices)
        for name in ("artefacts", "novelty")
    )
    suspect = _top(odds, share) | _top(novelty, share / 2)
    return {example.source.digest for example, out in zip(real, suspect, strict=True) if out}


def _raws(example: Example) -> dict[str, float]:
    values = PatchValues(example.load("logits"), example.load("distances"), np.empty(0))
    return raw_values(values, example.load("labels") == ORDINARY)


def _levelled(values: Floats, devices: np.ndarray) -> Floats:
    """Without this, a rare machine would be left out whole."""
    low, middle, high = np.quantile(values, [0.16, 0.5, 0.84])
    for device in np.unique(devices):
        excuse = np.median(values[devices == device]) - middle
        values[devices == device] -= np.clip(excuse, 0, MOST_EXCUSE * (high - low) / 2)
    return values


def _top(values: Floats, share: float) -> Mask:
    return np.asarray(values > np.quantile(values, 1 - share))
