"""How well a score ranks outliers above inliers. Tied images are flagged together or not at all."""

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc_training.evaluation.resampling import Draws, Resampler, ratio


class Ranking:
    """The counts at each threshold where an outlier is gained, as arrays of (thresholds, draws)."""

    def __init__(self, score: Floats, outliers: Mask, inliers: Mask, resampler: Resampler) -> None:
        levels = np.unique(score[outliers])
        steps = len(levels) + 1  # from the highest level down; the last step flags every image
        reaches = len(levels) - np.searchsorted(levels, score, "right")
        exceeds = len(levels) - np.searchsorted(levels, score, "left")
        self._gained = resampler.totals(outliers, reaches, steps)
        self._found = self._gained.cumsum(0)
        self._false = resampler.totals(inliers, reaches, steps).cumsum(0)
        self._false_above = resampler.totals(inliers, exceeds, steps).cumsum(0)
        self._outliers, self._inliers = self._found[-1], self._false[-1]
        self.pairs: Draws = self._outliers * self._inliers

    def wins(self) -> Draws:
        """The pairs of an outlier and an inlier that are in the right order. A tie is half."""
        below = self._inliers - (self._false + self._false_above) / 2
        return np.asarray((self._gained * below).sum(0))

    def auroc(self) -> Draws:
        return ratio(self.wins(), self.pairs)

    def auprc(self, prevalence: float | None = None) -> Draws:
        """Average precision; with `prevalence`, as if outliers made up that share of the images."""
        false = self._false
        if prevalence:
            false = ratio(false * self._outliers * (1 / prevalence - 1), self._inliers)
        precision = np.nan_to_num(ratio(self._found, self._found + false))
        return self._of_outliers((self._gained * precision).sum(0))

    def max_f1(self) -> Draws:
        f1 = ratio(2 * self._found, self._found + self._false + self._outliers)
        return np.where(self.pairs > 0, f1.max(0), np.nan)

    def recall_at(self, false_flags: float) -> Draws:
        """At the lowest threshold that flags no more than this share of inliers."""
        allowed = self._false <= false_flags * self._inliers + 1e-9
        return self._of_outliers((self._found * allowed).max(0))

    def precision_at(self, recall: float) -> Draws:
        """At the highest threshold that finds this share of outliers."""
        step = (self._found >= np.maximum(recall * self._outliers - 1e-9, 1)).argmax(0)[None]
        found, false = (np.take_along_axis(a, step, 0)[0] for a in (self._found, self._false))
        return np.where(self.pairs > 0, ratio(found, found + false), np.nan)

    def _of_outliers(self, count: Draws) -> Draws:
        return np.where(self.pairs > 0, ratio(count, self._outliers), np.nan)
