"""The paper's way to use a score: pick the top 1, 2 or 5% of a set of images."""

from collections.abc import Mapping, Sequence

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc_training.evaluation.resampling import Figure
from mammoqc_training.study.bench import Bench

PERCENTS = (1, 2, 5)
NEVER = -np.inf  # the score of an image in which a detector found nothing


def pick(score: Floats, among: Mask, percent: float) -> Floats:
    """Each image's chance to be picked: 1 or 0, unless a tie at the cut has to be drawn by lot."""
    places = max(round(int(among.sum()) * percent / 100), 1)
    ordered = np.sort(score[among])
    below, up_to = np.searchsorted(ordered, score, "left"), np.searchsorted(ordered, score, "right")
    chance = (places - (len(ordered) - up_to)) / np.maximum(up_to - below, 1)
    return np.asarray(np.clip(chance, 0, 1) * (among & (score > NEVER)))


def pick_out_of_fold(bench: Bench, by_fold: Sequence[Floats], percent: float) -> Floats:
    pairs = zip(by_fold, bench.folds, strict=True)
    return np.asarray(np.sum([pick(score, fold.tested, percent) for score, fold in pairs], 0))


def union(picks: Sequence[Floats]) -> Floats:
    return np.asarray(1 - np.prod([1 - chance for chance in picks], 0))


def recall(bench: Bench, picked: Floats) -> Figure:
    return bench.resampler.rate(picked, bench.counted & bench.outlier)


def choose(bench: Bench, candidates: Mapping[str, Sequence[Floats]]) -> list[str]:
    """For each fold, the one that finds most outliers among its held-out patients.

    The patients that the fold tests have no say. A tie goes to the first candidate.
    """

    def best(i: int) -> str:
        among = bench.folds[i].held_out & bench.counted

        def found(name: str) -> float:
            picks = [pick(candidates[name][i], among, percent) for percent in PERCENTS]
            return round(float(np.sum(picks, 0)[bench.outlier].sum()), 9)

        return max(candidates, key=found)

    return [best(i) for i in range(len(bench.folds))]
