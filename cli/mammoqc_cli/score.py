"""`mammoqc score`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import mammoqc


def score(
    paths: Annotated[list[Path], Argument(help="Files, or folders to search.")],
    model: Annotated[Path | None, Option(envvar="MAMMOQC_MODEL", help="A model bundle.")] = None,
    form: Annotated[
        Literal["table", "jsonl", "csv"], Option("--format", envvar="MAMMOQC_FORMAT")
    ] = "table",
    provider: Annotated[Literal["cpu", "cuda"], Option(envvar="MAMMOQC_PROVIDER")] = "cpu",
) -> None:
    """Score files and folders, and print one result for each file."""
    from mammoqc_cli.output import print_results

    print_results(mammoqc.load(model, provider=provider).score_all(*paths), form)
