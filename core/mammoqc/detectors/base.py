"""What a detector is."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mammoqc.arrays import Floats, Gray
from mammoqc.errors import BundleError
from mammoqc.imaging.preprocessing import Case
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Hint

HEAT_SHRINK = 8  # heat maps are kept at this fraction of the working size


@dataclass(frozen=True)
class Measurement:
    """One raw value, which rises with how unusual the image is, and what lies behind it."""

    raw: float | None  # None where the detector does not apply
    hints: Sequence[Hint] = ()  # shown only if the detector fires; boxes on the working frame
    heat: Floats | None = None  # over the working frame, at any size, from 0 to 1
    features: Floats | None = None  # a short description of the image, to watch for drift
    expected: Gray | None = None  # the working frame, as the detector would have had it; any size
    by_backbone: bool | None = None  # set by a detector that may or may not run the backbone


class Detector(Protocol):
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        """Load from a bundle's folder, with the settings that its manifest holds."""

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        """For each case, one or more measurements by name."""


def require_known(names: Iterable[str], known: Container[str], folder: Path) -> None:
    if unknown := ", ".join(name for name in names if name not in known):
        raise BundleError(f"the model {folder} uses a newer detector ({unknown}). Upgrade mammoqc.")
