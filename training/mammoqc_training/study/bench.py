"""What the experiments share: folds, labels, and raw scores that outlive an interruption."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from mammoqc.arrays import Floats, Mask
from mammoqc.imaging import preprocessing
from mammoqc_training.cache import Entry
from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.resampling import Resampler
from mammoqc_training.evaluation.scoring import Scorer
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import split_by_patient

Scores = dict[str, Floats]  # by name, with a value for every image of the archive


@dataclass(frozen=True)
class Fold:
    pool: Mask  # all images that may be fitted on
    held_out: Mask  # of the pool, the patients that the network is not trained on
    tested: Mask  # the images that count, outside the pool


class Bench:
    def __init__(self, scorer: Scorer, settings: TrainSettings, folds: int) -> None:
        cohort = scorer.cohort
        self.cache, self.folder, self.settings = scorer.cache, scorer.folder, settings
        self.entries = cohort.archive.entries
        rows = [cohort.rows.get(entry.path) for entry in self.entries]
        labels = [row.label if row else None for row in rows]
        self.outlier = np.array([label == "outlier" for label in labels])
        self.category = np.array([(row.category if row else None) or "unknown" for row in rows])
        self.counted = _each_once(self.entries, labels)
        self.resampler = Resampler([cohort.person(entry) for entry in self.entries])
        self.folds = []
        for fold in range(1, folds + 1):
            pool, tested = cohort.divide(fold, folds)
            split = split_by_patient(pool, settings)
            held_out = self.mask([*split.validation, *split.calibration])
            self.folds.append(Fold(self.mask(pool), held_out, self.mask(tested) & self.counted))

    def mask(self, entries: Iterable[Entry]) -> Mask:
        paths = {entry.path for entry in entries}
        return np.array([entry.path in paths for entry in self.entries])

    def select(self, among: Mask) -> list[Entry]:
        return [self.entries[i] for i in np.flatnonzero(among)]

    def stored(self, recipe: str, compute: Callable[[], Scores]) -> Scores:
        """Compute scores once. `recipe` holds all that they depend on, besides the images."""
        images = [(entry.digest, entry.header.view) for entry in self.entries]
        key = hashlib.sha256(repr((recipe, preprocessing.VERSION, images)).encode()).hexdigest()
        name = f"scores/{version('mammoqc')}/{key[:16]}.npz"
        if not (self.folder.path / name).exists():
            content = io.BytesIO()
            np.savez(content, allow_pickle=False, **compute())
            self.folder.write(name, content.getvalue())
        with np.load(self.folder.path / name) as scores:
            return dict(scores)

    def out_of_fold(self, by_fold: Sequence[Floats]) -> Ranking:
        return self.ranking(self.pooled(by_fold), self.outlier)

    def pooled(self, by_fold: Sequence[Floats]) -> Floats:
        """Each image's score from the fold that tests it.

        Every network has units of its own, so each is first scaled by the median and the quartiles
        of its held-out patients.
        """
        pooled = np.zeros(len(self.entries))
        for fold, score in zip(self.folds, by_fold, strict=True):
            low, median, high = np.quantile(score[fold.held_out], [0.25, 0.5, 0.75])
            pooled[fold.tested] = (score[fold.tested] - median) / (high - low or 1)
        return pooled

    def ranking(self, score: Floats, outliers: Mask) -> Ranking:
        inliers = self.counted & ~self.outlier
        return Ranking(score, self.counted & outliers, inliers, self.resampler)


def _each_once(entries: Sequence[Entry], labels: Sequence[str | None]) -> Mask:
    """The images that an evaluation would count."""
    copies = defaultdict(list)
    for i, entry in enumerate(entries):
        if labels[i] in ("outlier", "inlier"):
            copies[entry.path if entry.blank else entry.digest].append(i)
    first = [same[0] for same in copies.values() if len({labels[i] for i in same}) == 1]
    return np.isin(np.arange(len(entries)), first)
