"""`mammoqc evaluate`, `compare`, `report`, `study` and `candidates`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option, Typer

import mammoqc
from mammoqc.errors import MammoqcError
from mammoqc_cli.models import RulesOption

commands = Typer()

Archives = Annotated[list[Path], Argument(help="Folders or files of mammograms.")]
LABELS_HELP = "A CSV with sop_instance_uid or path, label and category."
Labels = Annotated[Path, Option(help=LABELS_HELP)]
Model = Annotated[Path | None, Option(envvar="MAMMOQC_MODEL", help="A model bundle.")]
Config = Annotated[
    Path | None, Option(envvar="MAMMOQC_CONFIG", help="A TOML file of training settings.")
]
Cache = Annotated[
    Path | None,
    Option(envvar="MAMMOQC_CACHE", help="Keep preprocessed images and checkpoints here."),
]
Key = Annotated[
    Path | None,
    Option(envvar="MAMMOQC_KEY", help="The model's key, if it no longer lies beside it."),
]
Epochs = Annotated[int | None, Option(help="Of each CVAE; 100 unless set.")]


@commands.command()
def evaluate(
    context: Context,
    archives: Archives,
    out: Annotated[Path, Option(help="A folder for the report and its figures.")],
    labels: Annotated[Path | None, Option(help=LABELS_HELP)] = None,
    marks: Annotated[
        Path | None, Option(help="A CSV of landmarks and judgements, to measure positioning by.")
    ] = None,
    model: Model = None,
    key: Key = None,
    folds: Annotated[
        int | None, Option(min=2, max=20, help="Cross-validate: train a model for each fold.")
    ] = None,
    shift: Annotated[
        bool, Option("--shift", help="With --folds: also train without each site.")
    ] = False,
    epochs: Epochs = None,
    config: Config = None,
    cache: Cache = None,
    rules: RulesOption = None,
) -> None:
    """Measure a model, or with --folds a way of training, on labelled or marked images."""
    if not (labels or marks) or (folds and not labels):
        raise MammoqcError("give --labels FILE to measure flags, or --marks FILE for positioning")
    for option in ("model", "rules"):
        source = context.get_parameter_source(option)
        if folds and source and source.name == "COMMANDLINE":
            raise MammoqcError(f"--folds trains its own models, so it takes no --{option}")
    if not folds and (shift or epochs):
        raise MammoqcError("--shift and --epochs are about training, so they need --folds")

    if marks:
        from mammoqc_training.evaluation.marks_report import PAGE, evaluate_marks

        figures = evaluate_marks(archives, marks, out, mammoqc.load(model, rules=rules))
        _summarise_marks(figures, out / PAGE)
    if not labels:
        return

    from mammoqc_training.evaluation.evaluate import evaluate_method, evaluate_model
    from mammoqc_training.settings import TrainSettings

    settings = TrainSettings.load(config, epochs=epochs)
    if folds:
        metrics = evaluate_method(
            archives, labels, out, settings, folds, shift=shift, cache_dir=cache
        )
    else:
        pattern = settings.patient_pattern
        metrics = evaluate_model(
            archives,
            labels,
            out,
            model,
            key=key,
            patient_pattern=pattern,
            cache_dir=cache,
            rules=rules,
        )
    _summarise(metrics, out)


@commands.command()
def compare(
    archives: Annotated[list[Path], Argument(help="All images of a period, reviewed or not.")],
    labels: Labels,
    candidate: Annotated[Path, Option(help="The model that might replace the current one.")],
    out: Annotated[Path, Option(help="A folder for comparison.json and the images to review.")],
    model: Annotated[
        Path | None, Option(envvar="MAMMOQC_MODEL", help="The current model; else the starter.")
    ] = None,
    key: Key = None,
    candidate_key: Annotated[Path | None, Option(help="The same for the candidate.")] = None,
    config: Config = None,
    cache: Cache = None,
) -> None:
    """Say whether a new model should replace the current one, by the reviewers' verdicts."""
    from mammoqc_training.evaluation.compare import compare_models
    from mammoqc_training.evaluation.wording import comparison
    from mammoqc_training.settings import TrainSettings

    summary = compare_models(
        archives,
        labels,
        out,
        model,
        candidate,
        keys=(key, candidate_key),
        patient_pattern=TrainSettings.load(config).patient_pattern,
        cache_dir=cache,
    )
    print("\n".join(comparison(summary, out)))


@commands.command()
def report(
    folder: Annotated[Path, Argument(help="A folder that `evaluate` wrote.")],
    against: Annotated[
        Path | None, Option(help="Another such folder: compare on the images in both.")
    ] = None,
) -> None:
    """Make a report again from its stored results, without scoring."""
    from mammoqc_training.evaluation.folder import Folder
    from mammoqc_training.evaluation.report import write_report

    _summarise(write_report(Folder(folder), against), folder)


@commands.command()
def study(
    archives: Archives,
    labels: Labels,
    out: Annotated[Path, Option(help="A folder for index.html and study.json.")],
    folds: Annotated[int, Option(min=2, max=20)] = 3,
    epochs: Epochs = None,
    side_epochs: Annotated[
        int | None, Option(min=1, help="Shorten the architecture and retraining experiments.")
    ] = None,
    grid: Annotated[
        Literal["corner", "whole"], Option(help="Of architectures: 3 networks, or all 48.")
    ] = "corner",
    rounds: Annotated[int, Option(min=1, help="Of removing outliers and retraining.")] = 1,
    only: Annotated[
        list[str] | None, Option(help="scores, rules, shift, architectures or retraining.")
    ] = None,
    config: Config = None,
    cache: Cache = None,
) -> None:
    """Rerun the method paper's experiments. Run it again to resume after an interruption."""
    from mammoqc.progress import say
    from mammoqc_training.settings import TrainSettings

    settings = TrainSettings.load(config, epochs=epochs, method="paper")

    from mammoqc_training.study.study import Plan  # after the settings, as torch takes seconds
    from mammoqc_training.study.study import study as run

    plan = Plan(folds, side_epochs, grid == "whole", rounds, only or ())
    run(archives, labels, out, settings, plan, cache)
    say(f"Wrote {out / 'index.html'}.")


@commands.command()
def candidates(
    archives: Archives,
    out: Annotated[Path, Option(help="A CSV to write, with a label column to fill in.")],
    model: Model = None,
    top: Annotated[int, Option(min=1, help="How many images each score picks.")] = 50,
    labels: Annotated[
        Path | None, Option(help="An earlier review: its verdicts are kept, not asked again.")
    ] = None,
) -> None:
    """List the most unusual images for review, and then for `train --labels`."""
    from mammoqc_training.candidates import export_candidates
    from mammoqc_training.labels import read_labels

    earlier = read_labels(labels) if labels else None
    export_candidates(mammoqc.load(model), archives, out, top, earlier)


def _summarise(metrics: dict[str, Any], out: Path) -> None:
    from mammoqc.progress import say
    from mammoqc.text import printable
    from mammoqc_training.evaluation.wording import interval, rate

    combined = metrics["combined"]
    print(f"AUPRC        {interval(combined['auprc'])}")
    print(f"AUROC        {interval(combined['auroc'])}")
    print(f"Recall       {rate(combined['recall'])}")
    print(f"False flags  {rate(combined['false_flags'])}")
    if against := metrics.get("against"):
        gain = interval(against["difference"]["auprc"], signed=True)
        both = f"on the {against['images']:,} images in both"
        print(f"AUPRC minus the other evaluation's, {both}: {gain}")
    for finding in metrics["findings"]:
        print(f"! {printable(finding['message'])}")
    say(f"Wrote {out / 'index.html'}. It shows patients' images, so keep it private.")


def _summarise_marks(figures: dict[str, Any], page: Path) -> None:
    from mammoqc.progress import say

    for name, row in figures["landmarks"].items():
        if row["found"]:
            error = f"{row['mean_error']:.2f} {row['unit']} off on average"
            print(f"{name:20} found in {row['found']} of {row['marked']}, {error}")
    for name, row in figures["checks"].items():
        kappa = "no kappa" if row["kappa"] is None else f"kappa {row['kappa']:.2f}"
        print(f"{name:20} agrees in {row['agreement']:.1%} of {row['marked']}, {kappa}")
    say(f"Wrote {page}. It shows patients' images, so keep it private.")
