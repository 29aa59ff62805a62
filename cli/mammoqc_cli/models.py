"""`mammoqc calibrate` and `mammoqc starter`: bundles that are made without torch."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mammoqc.errors import MammoqcError

ModelOption = Annotated[
    Path | None, Option(envvar="MAMMOQC_MODEL", help="A model bundle; the starter model if unset.")
]
RulesOption = Annotated[
    Path | None, Option(envvar="MAMMOQC_RULES", help="A TOML file of the site's limits and grades.")
]
OutOption = Annotated[Path, Option(help="Where to write the model bundle.")]


def calibrate(
    out: OutOption,
    archives: Annotated[list[Path] | None, Argument(help="Folders or files of mammograms.")] = None,
    model: ModelOption = None,
    flag_share: Annotated[
        float | None, Option(help="The share of ordinary images to flag; the model's own if unset.")
    ] = None,
    key: Annotated[
        Path | None,
        Option(envvar="MAMMOQC_KEY", help="The key that training wrote, if not beside the model."),
    ] = None,
    labels: Annotated[
        Path | None, Option(help="Reviewers' verdicts on the images: outliers are left out.")
    ] = None,
    service: Annotated[
        str | None,
        Option(help="Use the scores stored at this URL, and no images. MAMMOQC_TOKEN is sent."),
    ] = None,
    since: Annotated[
        datetime | None,
        Option(formats=["%Y-%m-%d"], help="With --service: only images received from this day on."),
    ] = None,
) -> None:
    """Refit a model's scales and threshold to your own images, or to the service's scores."""
    if bool(archives) == bool(service):
        raise MammoqcError("give either an ARCHIVE of images or --service URL")
    if service and labels:
        raise MammoqcError("--service brings its own verdicts, so it takes no --labels")
    if since and not service:
        raise MammoqcError("--since chooses among stored scores, so it needs --service")

    from mammoqc.progress import say
    from mammoqc_cli.stored_scores import fetch_scores
    from mammoqc_training.calibrate import recalibrate, recalibrate_on_scores
    from mammoqc_training.settings import TrainSettings

    settings = TrainSettings.load(flag_share=flag_share)
    if service:
        scores = fetch_scores(service, os.environ.get("MAMMOQC_TOKEN"), since)
        bundle = recalibrate_on_scores(scores, model, out, settings, key)
    else:
        bundle = recalibrate(archives or [], model, out, settings, key, labels)
    say(f"Wrote model {bundle.manifest.id} to {out}.")


def starter(out: OutOption) -> None:
    """Write the starter model as an ordinary bundle, for a site without a network."""
    from mammoqc.progress import say
    from mammoqc.starter import write_starter

    write_starter(out)
    say(f"Wrote the starter model to {out}.")
