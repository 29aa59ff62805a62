"""`mammoqc doctor`."""

import textwrap
from typing import Annotated, Literal

from typer import Exit, Option

from mammoqc_cli.service import DataDir, DicomPort, Host, HttpPort, Model, Provider


def doctor(
    role: Annotated[
        Literal["serve", "api", "listener", "worker"],
        Option(help="The command that will run on this machine."),
    ] = "serve",
    model: Model = None,
    data_dir: DataDir = None,
    host: Host = None,
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    provider: Provider = None,
) -> None:
    """Try everything that is configured, as the service would, and say what to mend.

    Run it as the service's user and with its settings. It stores nothing in the PACS.
    """
    options = {name: value for name, value in locals().items() if name != "role"}
    from mammoqc_service.doctor import examine
    from mammoqc_service.settings import Settings

    failed = []
    for finding in examine(Settings.load(**options), role):
        head = f"{finding.state:8} {finding.part:20} "
        lines = textwrap.wrap(finding.text, 70, break_long_words=False, break_on_hyphens=False)
        print(head + f"\n{' ' * len(head)}".join(lines), flush=True)
        if finding.state == "failed":
            failed.append(finding.part)
    print(f"\nMend these first: {', '.join(failed)}." if failed else "\nNothing failed.")
    raise Exit(1 if failed else 0)
