"""Running the experiments in turn. Whatever is finished is kept, so a second run goes on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc_training.archive import read_archive
from mammoqc_training.evaluation.cohort import Cohort
from mammoqc_training.evaluation.evaluate import refit_and_report
from mammoqc_training.evaluation.folder import Folder
from mammoqc_training.evaluation.scoring import Scorer
from mammoqc_training.labels import read_labels
from mammoqc_training.settings import TrainSettings
from mammoqc_training.study.architectures import architecture_tables
from mammoqc_training.study.bench import Bench
from mammoqc_training.study.retraining import retraining_tables
from mammoqc_training.study.rules import rule_tables
from mammoqc_training.study.score_tables import score_tables
from mammoqc_training.study.tables import Cell, Table, signed, write_tables

EVALUATION = "evaluation"  # a folder inside the study's


@dataclass(frozen=True)
class Plan:
    folds: int = 3
    side_epochs: int | None = None  # of the architectures and of retraining, to shorten them
    whole_grid: bool = False
    rounds: int = 1  # of retraining
    only: Sequence[str] = ()  # experiments; all of them if empty


def study(
    archives: Sequence[Path],
    label_file: Path,
    out: Path,
    settings: TrainSettings,
    plan: Plan,
    cache_dir: Path | None = None,
) -> list[Table]:
    settings = settings.model_copy(update={"method": "paper"})
    side_epochs = plan.side_epochs or settings.epochs
    experiments: dict[str, Callable[[], Iterator[Table]]] = {
        "scores": lambda: score_tables(bench),
        "rules": lambda: rule_tables(bench),
        "shift": lambda: _shift_tables(scorer, settings, plan.folds),
        "architectures": lambda: architecture_tables(bench, side_epochs, plan.whole_grid),
        "retraining": lambda: retraining_tables(bench, side_epochs, plan.rounds),
    }
    if not set(plan.only) <= set(experiments):
        raise MammoqcError(f"the experiments are {', '.join(experiments)}")

    labels, folder = read_labels(label_file), Folder.claim(out)
    with folder.cache(cache_dir) as cache:
        archive = read_archive(archives, cache, settings.patient_pattern)
        scorer = Scorer(Cohort.join(archive, labels), cache, folder)
        bench = Bench(scorer, settings, plan.folds)
        outliers, inliers = bench.counted & bench.outlier, bench.counted & ~bench.outlier
        if not outliers.any() or not inliers.any():
            raise MammoqcError(f"a study needs both outliers and inliers among {label_file}")
        facts = {
            "version": version("mammoqc"),
            "plan": asdict(plan) | {"side_epochs": side_epochs},
            "settings": settings.model_dump(mode="json"),
            "counts": {
                "outliers": int(outliers.sum()),
                "inliers": int(inliers.sum()),
                "outlier_patients": bench.resampler.patients(outliers),
                "patients": bench.resampler.patients(bench.counted),
            },
        }
        tables: list[Table] = []
        for name, experiment in experiments.items():
            if name in (plan.only or experiments):
                say(f"Experiment: {name}.")
                tables += experiment()
                write_tables(folder, facts, tables)
    return tables


def _shift_tables(scorer: Scorer, settings: TrainSettings, folds: int) -> Iterator[Table]:
    """This one needs thresholds, so it fits whole models, and leaves their full report."""
    inner = Scorer(scorer.cohort, scorer.cache, Folder.claim(scorer.folder.path / EVALUATION))
    metrics = refit_and_report(inner, settings, folds, shift=True)
    rows: list[list[Cell]] = []
    for site, shift in metrics["shift"].items():
        for key, name in {
            "false_flags": "False flags",
            "recall": "Recall",
            "auprc": "AUPRC",
        }.items():
            gap = signed(shift["gap"][key], percent=key != "auprc")
            rows.append([site, name, shift["seen"][key], shift["unseen"][key], gap])
    for site, why in metrics["run"]["untested_sites"].items():
        rows.append([site, f"Not run: {why}", "", "", ""])
    yield Table(
        "shift",
        "Shift between sites",
        "The combined score on one site's images: out of fold from models trained on all sites, "
        "and from a model trained on the other sites alone.",
        ["Tested on", "Figure", "Trained on all sites", "Trained on the others", "Gap"],
        rows,
    )
