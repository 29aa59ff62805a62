"""`mammoqc check-gpu`."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from mammoqc_cli.models import ModelOption


def check_gpu(
    paths: Annotated[list[Path], Argument(help="Mammograms of your own: files, or folders.")],
    model: ModelOption = None,
    images: Annotated[int, Option(min=1, help="Use no more files than this.")] = 200,
    provider: Annotated[
        Literal["cpu", "cuda"], Option(help="With cpu, rehearse the GPU's path without one.")
    ] = "cuda",
) -> None:
    """Check that this machine's GPU gives the right scores, and measure its speed."""
    from mammoqc.bundle import Bundle
    from mammoqc.files import find_files
    from mammoqc.inference.gpu_check import Check
    from mammoqc.starter import starter_folder

    files = list(islice(find_files(paths), images))
    check = Check.run(Bundle.open(model or starter_folder()), files, provider)
    print(check.report())
    raise Exit(0 if check.passed else 1)
