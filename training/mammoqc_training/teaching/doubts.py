"""Where the small network hands an image on to the backbone."""

from collections.abc import Mapping, Sequence

import numpy as np

# For each raw value, the shares of an archive that lie below where the backbone begins to count,
# and below where it counts fully. Both are well short of any usual threshold.
SHARES = {"artefacts": (0.92, 0.95), "novelty": (0.96, 0.98)}


def fit_doubts(estimated: Sequence[Mapping[str, float]]) -> dict[str, tuple[float, float]]:
    doubts = {}
    for name, shares in SHARES.items():
        start, end = np.quantile([raws[name] for raws in estimated if raws], shares)
        doubts[name] = float(start), float(end)
    return doubts
