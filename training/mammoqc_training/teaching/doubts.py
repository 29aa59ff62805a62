"""Where the small network hands an image on to the backbone."""

from collections.abc import Mapping, Sequence

import numpy as np

# For each raw value, the shares of an archive that lie below where the backbone begins to count,
# and below where it counts fully.
SHARES = {"artefacts": (0.92, 0.95), "novelty": (0.96, 0.98)}
# In an archive with many outliers those shares end among the faults. So the backbone counts at the
# latest where a fault is likelier than not. Novelty has no such level: it depends on the source.
LATEST = {"artefacts": (0, 2.5)}


def fit_doubts(estimated: Sequence[Mapping[str, float]]) -> dict[str, tuple[float, float]]:
    doubts = {}
    for name, shares in SHARES.items():
        levels = np.quantile([raws[name] for raws in estimated if raws], shares)
        start, end = np.minimum(levels, LATEST.get(name, np.inf))
        doubts[name] = float(start), float(end)
    return doubts
