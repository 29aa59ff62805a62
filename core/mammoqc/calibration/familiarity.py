"""How far an image's looks are from those of the archive that a model was trained on."""

import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats

# An image's unfamiliarity is 1 at the edge of the archive's looks. From there to this value, what
# was learned from the archive counts less and less.
UNFAMILIAR = 1.3


class KnownLooks(BaseModel, frozen=True):
    """Groups of the archive's images. No header decides them, so an export counts as its DICOM."""

    whitening: list[list[float]]
    centres: list[list[float]]  # whitened

    def unfamiliarity(self, looks: Floats) -> float:
        gaps = looks @ np.array(self.whitening) - np.array(self.centres)
        return float(np.linalg.norm(gaps, axis=1).min())


def familiar_share(unfamiliarity: float) -> float:
    return float(np.interp(unfamiliarity, (1, UNFAMILIAR), (1, 0)))
