"""The 15 scores and the ensembles: on all outliers, and on each category."""

from collections.abc import Iterator

import numpy as np

from mammoqc_training.evaluation.resampling import figure
from mammoqc_training.evaluation.wording import spoken
from mammoqc_training.study.bench import Bench
from mammoqc_training.study.network_scores import SCORES, by_fold
from mammoqc_training.study.tables import Cell, Table, signed

PAPER_PREVALENCE = 0.005


def score_tables(bench: Bench) -> Iterator[Table]:
    pooled = {name: bench.pooled(folds) for name, folds in by_fold(bench, bench.settings).items()}
    mean_ensemble = bench.ranking(pooled["mean_ensemble"], bench.outlier).auprc()

    def overall(name: str) -> list[Cell]:
        ranking = bench.ranking(pooled[name], bench.outlier)
        draws = [
            ranking.auroc(),
            ranking.auprc(),
            ranking.max_f1(),
            ranking.auprc(PAPER_PREVALENCE),
        ]
        lead = signed(figure(ranking.auprc() - mean_ensemble))
        return [numbered(name), *map(figure, draws), lead]

    yield Table(
        "scores",
        "The 15 scores and the two ensembles",
        "AUPRC falls as outliers get rarer, so it is also given as if they made up 0.5% of the "
        "images, as they do in the paper.",
        [
            "Score",
            "AUROC",
            "AUPRC",
            "Maximum F1",
            "AUPRC at 0.5%",
            "AUPRC less the mean ensemble's",
        ],
        [overall(name) for name in pooled],
    )

    names, counts = np.unique(bench.category[bench.counted & bench.outlier], return_counts=True)
    categories = [bench.outlier & (bench.category == name) for name in names]
    yield Table(
        "categories",
        "AUPRC for each category",
        "The outliers of one category against all inliers, weighted to make up 0.5%. A category "
        "of one or two patients gets an interval that is far too narrow.",
        [
            "Score",
            *(f"{spoken(name)} ({count})" for name, count in zip(names, counts, strict=True)),
        ],
        [
            [
                numbered(name),
                *(figure(bench.ranking(score, c).auprc(PAPER_PREVALENCE)) for c in categories),
            ]
            for name, score in pooled.items()
        ],
    )


def numbered(name: str) -> str:
    """With the number that the paper gives the score."""
    return f"{SCORES.index(name) + 1}. {name}" if name in SCORES else name
