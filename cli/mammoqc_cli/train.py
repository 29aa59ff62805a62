"""`mammoqc train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def train(
    archives: Annotated[list[Path], Argument(help="Folders or files of mammograms.")],
    out: Annotated[Path, Option(help="Where to write the model bundle.")],
    epochs: Annotated[int | None, Option(help="Of the CVAE; 100 unless set.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.")] = None,
    config: Annotated[
        Path | None, Option(envvar="MAMMOQC_CONFIG", help="A TOML file of settings.")
    ] = None,
    cache: Annotated[
        Path | None,
        Option(envvar="MAMMOQC_CACHE", help="Keep preprocessed images and checkpoints here."),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(help="Reviewers' verdicts: outliers teach hints, and inliers what is ordinary."),
    ] = None,
    hold_out: Annotated[
        float, Option(min=0, max=0.9, help="A share of patients to leave unseen, for `compare`.")
    ] = 0,
    exclude: Annotated[
        Path | None,
        Option(envvar="MAMMOQC_EXCLUDE", help="A label file: its outliers are left out."),
    ] = None,
) -> None:
    """Learn a model from an archive. Run it again to resume after an interruption."""
    from mammoqc.progress import say
    from mammoqc_training.settings import TrainSettings

    settings = TrainSettings.load(config, epochs=epochs, seed=seed)

    from mammoqc_training.train import train as learn  # after the settings, as torch takes seconds

    bundle = learn(archives, out, settings, cache, exclude, labels, hold_out)
    say(f"Wrote model {bundle.manifest.id} to {out}.")
