"""Find, review, remove and retrain, with the label file standing in for the reviewer."""

from collections.abc import Iterator

import numpy as np

from mammoqc.progress import say
from mammoqc_training.evaluation.resampling import figure
from mammoqc_training.study.bench import Bench
from mammoqc_training.study.network_scores import SCORES, ensemble_of, network_scores
from mammoqc_training.study.picking import pick
from mammoqc_training.study.tables import Cell, Table, signed

REVIEWED_PERCENT = 2  # by each score: the paper's 600 of 29,248


def retraining_tables(bench: Bench, epochs: int, rounds: int) -> Iterator[Table]:
    settings = bench.settings.model_copy(update={"epochs": epochs})
    pools = np.array([fold.pool for fold in bench.folds])  # as (folds, images), like the next two
    outliers, reviewed = pools & bench.outlier, np.zeros_like(pools)
    rows: list[list[Cell]] = []
    auprcs = []
    for done in range(rounds + 1):
        removed = reviewed & outliers
        say(f"Retraining, round {done}: {removed.sum()} outliers removed over all folds.")
        remaining = pools & ~removed
        scores = [network_scores(bench, pool, settings) for pool in remaining]
        auprcs.append(bench.out_of_fold([s[ensemble_of(settings)] for s in scores]).auprc())
        rows.append(
            [
                str(done),
                f"{reviewed.sum():,} of {pools.sum():,}",
                f"{removed.sum():,} of {outliers.sum():,}",
                figure(auprcs[-1]),
                signed(figure(auprcs[-1] - auprcs[0])),
            ]
        )
        for seen, pool, own in zip(reviewed, remaining, scores, strict=True):
            seen |= np.any([pick(own[name], pool, REVIEWED_PERCENT) for name in SCORES], 0)

    yield Table(
        "retraining",
        "Find, review, remove and retrain",
        f"In each fold's training pool, every score offers its top {REVIEWED_PERCENT}%. Those "
        f"labelled outlier are removed, and a new network is trained for {epochs} epochs. Counts "
        "are summed over the folds. AUPRC is the ensemble's, on the patients left out.",
        ["Round", "Images reviewed", "Outliers removed", "AUPRC", "Gain"],
        rows,
    )
