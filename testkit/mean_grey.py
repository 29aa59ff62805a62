"""A model whose score is the mean grey level, which tells the pixels and window that it got."""

import numpy as np

from mammoqc.bundle import Bundle
from mammoqc.model import Assessment, Model
from mammoqc.result import Hint, Result

THRESHOLD = 6


def score_of(mammogram):
    return round(float(mammogram.pixels.mean()) / 10, 4)


class MeanGreyModel(Model):
    def __init__(self, folder):
        self.bundle = Bundle.open(folder)
        self.id, self.provider, self._threads, self._batched = "mean-grey", "cpu", 1, False

    def assess(self, mammograms):
        heat = np.zeros((8, 8), np.uint8)
        return [Assessment(self._result(one), np.zeros(1), heat) for one in mammograms]

    def _result(self, mammogram):
        flagged = (score := score_of(mammogram)) >= THRESHOLD
        hint = Hint(category="incorrect_exposure", confidence=1, evidence="It is bright.")
        found = {"score": score, "threshold": THRESHOLD, "flagged": flagged, "model": self.id}
        return Result.about(mammogram.header, "scored", hints=[hint] * flagged, **found)
