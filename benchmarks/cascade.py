"""What is lost when the backbone runs only in doubt, against running it on every image.

    python -m benchmarks.cascade ARCHIVE LABELS [--model MODEL] [--each 30]

The simulated faults are laid on inliers. Those of taught kinds take their sizes and strengths from
the ends of their ranges, which training does not draw from.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from sklearn.metrics import average_precision_score

import mammoqc
from mammoqc.cpus import usable_cpus
from mammoqc.imaging.preprocessing import Case, prepare
from mammoqc.inference.batching import map_ahead
from mammoqc.model import Model
from mammoqc.result import Result
from mammoqc.simulation import FAULTS, simulate
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.labels import read_labels
from testkit.untaught_faults import UNTAUGHT

Pair = tuple[Result, Result]  # in doubt only, and always


def main(archive: Path, labels: Path, model: Path | None = None, each: int = 30) -> None:
    models = [mammoqc.load(model, backbone=use) for use in ("when_in_doubt", "always")]
    random = np.random.default_rng(1)
    with TemporaryDirectory() as scratch:
        cache = Cache(Path(scratch))
        cohort = Cohort.join(read_archive([archive], cache), read_labels(labels))
        inliers, outliers = (
            [entry for entry in cohort.labelled() if cohort.rows[entry.path].label == label]
            for label in ("inlier", "outlier")
        )

        def some(count: int) -> Iterator[Case]:
            return (cache.case(inliers[i]) for i in random.choice(len(inliers), count, False))

        taught = (
            prepare(simulate(case, [name], random, restyle=False, settings="held_out").mammogram)
            for name in FAULTS
            for case in some(each)
        )
        untaught = (_with(fault, case, random) for fault in UNTAUGHT for case in some(2 * each))
        groups = {
            "Real inliers": _score(models, map(cache.case, inliers)),
            "Real outliers": _score(models, map(cache.case, outliers)),
            "Simulated, of taught kinds": _score(models, taught),
            "Simulated, of kinds never taught": _score(models, untaught),
        }

    print("| | Images | Sent to the backbone | Flagged if it always runs | Of those, lost |")
    print("|---" * 5 + "|")
    for name, pairs in groups.items():
        sent = sum(quick.scored_by == "backbone" for quick, _ in pairs)
        kept = [quick.flagged for quick, full in pairs if full.flagged]
        print(f"| {name} | {len(pairs)} | {sent} | {len(kept)} | {kept.count(False)} |")
    truth = [False] * len(inliers) + [True] * len(outliers)
    real = zip(*groups["Real inliers"], *groups["Real outliers"], strict=True)
    quick, full = (average_precision_score(truth, [r.score for r in results]) for results in real)
    print(f"AUPRC is {quick:.3f}, and {full:.3f} if the backbone always runs.")


def _with(fault, case: Case, random: np.random.Generator) -> Case:
    pixels, inside = case.mammogram.pixels.copy(), np.argwhere(case.breast)
    y, x = ((inside.mean(0) + random.choice(inside)) // 2).astype(int).tolist()
    fault(pixels, x, y)
    return prepare(replace(case.mammogram, pixels=pixels))


def _score(models: list[Model], cases: Iterable[Case]) -> list[Pair]:
    def both(case: Case) -> Pair:
        quick, full = (model.assess_cases([case])[0].result for model in models)
        return quick, full

    return list(map_ahead(both, cases, usable_cpus()))


if __name__ == "__main__":
    typer.run(main)
