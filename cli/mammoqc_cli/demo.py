"""`mammoqc demo`."""

from typing import Annotated

from typer import Option

Keep = Annotated[
    bool, Option("--keep", help="Keep it running, filled with a simulated month of a small clinic.")
]


def demo(keep: Keep = False) -> None:
    """Start the service, send it real mammograms over DICOM, and show their results."""
    from mammoqc_cli.demonstration import demonstrate, keep_running

    if keep:
        keep_running()
    else:
        demonstrate()
