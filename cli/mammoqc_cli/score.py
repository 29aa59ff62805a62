"""`mammoqc score`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import mammoqc
from mammoqc_cli.models import ModelOption, RulesOption


def score(
    paths: Annotated[list[Path], Argument(help="Files, or folders to search.")],
    model: ModelOption = None,
    form: Annotated[
        Literal["table", "jsonl", "csv"], Option("--format", envvar="MAMMOQC_FORMAT")
    ] = "table",
    overlays: Annotated[
        Path | None,
        Option(envvar="MAMMOQC_OVERLAYS", help="Write each image here with its findings drawn."),
    ] = None,
    by: Annotated[
        Literal["file", "study"], Option(help="Print each file's result, or each study's advice.")
    ] = "file",
    rules: RulesOption = None,
    provider: Annotated[Literal["cpu", "cuda"], Option(envvar="MAMMOQC_PROVIDER")] = "cpu",
) -> None:
    """Score files and folders, and print one result for each file."""
    from mammoqc_cli.output import print_results
    from mammoqc_cli.overlays import score_with_overlays
    from mammoqc_cli.study_output import print_studies

    loaded = mammoqc.load(model, provider=provider, rules=rules)
    results = score_with_overlays(loaded, paths, overlays) if overlays else loaded.score_all(*paths)
    if by == "study":
        print_studies(loaded, results, form)
    else:
        print_results(results, form)
