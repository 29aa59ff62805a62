"""Holding an exported graph to the answers of its source."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.errors import MammoqcError
from mammoqc.inference.runtime import Runtime

TOLERANCE = 1e-3  # of an output's largest magnitude; float32 round-off stays far below it


class ExportMismatch(MammoqcError):
    pass


def check(path: Path, sample: Floats, expected: Mapping[str, Floats], source: str) -> float:
    """Run the graph, and return its largest relative difference."""
    worst, outputs = 0.0, Runtime(like_gpu=True).load(path)(sample)
    for (name, wanted), got in zip(expected.items(), outputs, strict=True):
        size = max(float(np.abs(wanted).max()), 1e-6)
        difference = (
            float(np.abs(got - wanted).max()) / size if got.shape == wanted.shape else np.inf
        )
        if not difference <= TOLERANCE:  # NaN fails too
            raise ExportMismatch(
                f"{path.name} does not match {source}: its output '{name}' differs by "
                f"{difference:.2g}, and {TOLERANCE:g} is allowed. No model was written."
            )
        worst = max(worst, difference)
    return worst
