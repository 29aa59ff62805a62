"""What each detector adds, and the baselines, from the folder of `mammoqc evaluate --folds`.

python -m benchmarks.ablation crops ARCHIVE LABELS CROPS    # for benchmarks/patchcore.py
python -m benchmarks.ablation table REPORT [--crops CROPS]
"""

import json
from pathlib import Path

import numpy as np
import typer

from mammoqc.bundle import read_manifest
from mammoqc.calibration.fusion import PAPER
from mammoqc.imaging.preprocessing import resize
from mammoqc_training.archive import read_archive
from mammoqc_training.cache import Cache
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.ranking import Ranking
from mammoqc_training.evaluation.records import Record
from mammoqc_training.evaluation.resampling import Resampler, figure
from mammoqc_training.evaluation.wording import interval
from mammoqc_training.labels import read_labels
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import at_most, split_by_patient

CROP = (256, 128)
app = typer.Typer()


@app.command()
def crops(archive: Path, labels: Path, out: Path, folds: int = 3) -> None:
    """Write each fold's training and test crops."""
    cache = Cache(out)
    cohort = Cohort.join(read_archive([archive], cache), read_labels(labels))
    for fold in range(1, folds + 1):
        pool, test = cohort.divide(fold, folds)
        training = split_by_patient(pool, TrainSettings()).training
        np.savez(
            out / f"fold-{fold}.npz",
            training=[resize(cache.crop(e), CROP) for e in at_most(training, len(training))],
            test=[resize(cache.crop(entry), CROP) for entry in test],
            paths=[str(entry.path) for entry in test],
        )


@app.command()
def table(report: Path, crops: Path | None = None) -> None:
    """Print AUPRC and recall, each with its paired difference from the combined score."""
    records = [r for r in Folder(report).load()[1] if r.label != "uncertain" and r.result.detectors]
    folds = {record.fold for record in records}
    calibrations = {f: read_manifest(report / "models" / f"fold-{f}").calibration for f in folds}

    def without(name: str, record: Record) -> float:
        rest = {other: score for other, score in _scores(record).items() if other != name}
        return (
            calibrations[record.fold].combine(rest) if record.digest else record.result.score or 0
        )

    columns = {"Combined score": [record.result.score for record in records]}
    for name in calibrations[1].fusion.names:
        columns[f"Without `{name}`"] = [without(name, record) for record in records]
        columns[f"`{name}` alone"] = [_scores(record).get(name, 0) for record in records]
    columns["The paper's method"] = [PAPER(_scores(record)) for record in records]
    if crops:
        patchcore = json.loads((crops / "patchcore.json").read_text())
        columns["anomalib's PatchCore"] = [patchcore[record.path] for record in records]

    outlier = np.array([record.label == "outlier" for record in records])
    resampler = Resampler([record.patient for record in records])
    rankings = {n: Ranking(np.array(c), outlier, ~outlier, resampler) for n, c in columns.items()}
    print("| Score | AUPRC | Difference | Recall at 2% false flags |\n|---|---|---|---|")
    for name, ranking in rankings.items():
        gap = ranking.auprc() - rankings["Combined score"].auprc()
        cells = (
            interval(figure(draws)) for draws in (ranking.auprc(), gap, ranking.recall_at(0.02))
        )
        print(f"| {name} | {' | '.join(cells)} |")


def _scores(record: Record) -> dict[str, float]:
    return {name: d.score for name, d in record.result.detectors.items() if d.score is not None}


if __name__ == "__main__":
    app()
