"""From the detectors' raw values to their scores, and from those to one score and flag."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from mammoqc.scale import Scale

Raws = Mapping[str, float | None]


class Calibration(BaseModel, frozen=True):
    flag_share: float = Field(gt=0, lt=1)  # of ordinary images
    fused: list[str]  # the detectors whose worst score decides
    scales: dict[str, Scale]
    combined: Scale

    @property
    def threshold(self) -> float:
        return -math.log10(self.flag_share)

    def scores(self, raws: Raws) -> dict[str, float]:
        """The score of each detector that applies."""
        return _scores(self.scales, raws)

    def combine(self, scores: Mapping[str, float]) -> float:
        return self.combined(_worst(self.fused, scores))

    @classmethod
    def fit(cls, images: Sequence[Raws], fused: list[str], flag_share: float) -> Self:
        columns = {
            name: [raw for raws in images if (raw := raws[name]) is not None] for name in images[0]
        }
        scales = {name: Scale.fit(np.array(raws)) for name, raws in columns.items() if raws}
        worst = np.array([_worst(fused, _scores(scales, raws)) for raws in images])
        return cls(flag_share=flag_share, fused=fused, scales=scales, combined=Scale.fit(worst))


def _scores(scales: Mapping[str, Scale], raws: Raws) -> dict[str, float]:
    return {
        name: scales[name](raw) for name, raw in raws.items() if raw is not None and name in scales
    }


def _worst(names: Sequence[str], scores: Mapping[str, float]) -> float:
    return max(scores.get(name, 0.0) for name in names)
