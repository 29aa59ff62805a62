"""`mammoqc calibrate` and `mammoqc starter`: bundles that are made without torch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelOption = Annotated[
    Path | None, Option(envvar="MAMMOQC_MODEL", help="A model bundle; the starter model if unset.")
]
OutOption = Annotated[Path, Option(help="Where to write the model bundle.")]


def calibrate(
    archives: Annotated[list[Path], Argument(help="Folders or files of unlabelled mammograms.")],
    out: OutOption,
    model: ModelOption = None,
    flag_share: Annotated[
        float | None, Option(help="The share of ordinary images to flag; the model's own if unset.")
    ] = None,
    key: Annotated[
        Path | None,
        Option(envvar="MAMMOQC_KEY", help="The key that training wrote, if not beside the model."),
    ] = None,
) -> None:
    """Refit a model's scales and threshold to your own images and devices."""
    from mammoqc.progress import say
    from mammoqc_training.calibrate import recalibrate
    from mammoqc_training.settings import TrainSettings

    bundle = recalibrate(archives, model, out, TrainSettings.load(flag_share=flag_share), key)
    say(f"Wrote model {bundle.manifest.id} to {out}.")


def starter(out: OutOption) -> None:
    """Write the starter model as an ordinary bundle, for a site without a network."""
    from mammoqc.progress import say
    from mammoqc.starter import write_starter

    write_starter(out)
    say(f"Wrote the starter model to {out}.")
