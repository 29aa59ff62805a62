"""`mammoqc quality-report`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from mammoqc_cli.service import DatabaseUrl, DataDir

_DAY = ["%Y-%m-%d"]


def quality_report(
    since: Annotated[datetime, Option(formats=_DAY, help="The first day of acquisition.")],
    until: Annotated[datetime, Option(formats=_DAY, help="The last day.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    site: Annotated[str | None, Option(help="Only this site.")] = None,
    database_url: DatabaseUrl = None,
    data_dir: DataDir = None,
) -> None:
    """Write a period's quality report for an inspector, with its tables as CSV."""
    from mammoqc_service import maintenance
    from mammoqc_service.quality.selection import Selection
    from mammoqc_service.settings import Settings

    settings = Settings.load(database_url=database_url, data_dir=data_dir)
    maintenance.write_report(settings, Selection(since.date(), until.date(), site=site), out)
