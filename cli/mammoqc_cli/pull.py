"""`mammoqc pull`."""

import os
import re
import signal
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, BadParameter, Exit, Option, Typer

T = TypeVar("T")
commands = Typer()
_DATES = ["%Y-%m-%d", "%Y%m%d"]


def _pem(text: str) -> Any:
    return Option(exists=True, dir_okay=False, help=text, rich_help_panel="TLS")


@commands.command(epilog="MAMMOQC_TOKEN holds the service's token. See docs/reference/backfill.md.")
def pull(
    pacs: Annotated[str, Argument(metavar="AE@HOST:PORT", help="The PACS.")],
    first: Annotated[datetime, Option("--from", formats=_DATES, help="The first study date.")],
    last: Annotated[
        datetime | None, Option("--to", formats=_DATES, help="The last.", show_default="today")
    ] = None,
    out: Annotated[Path | None, Option(file_okay=False, help="Build an archive here.")] = None,
    service: Annotated[
        str | None, Option(metavar="URL", help="Have this service score the images.")
    ] = None,
    count: Annotated[bool, Option("--count", help="Only count the studies.")] = False,
    modality: Annotated[
        list[str] | None, Option(help="Repeat it for several, or give 'any'.", show_default="MG")
    ] = None,
    ae_title: Annotated[str, Option(help="Ours, as the PACS knows it.")] = "MAMMOQC_PULL",
    move_port: Annotated[
        int | None, Option(min=1, max=65535, help="Use C-MOVE to this port, instead of C-GET.")
    ] = None,
    move_host: Annotated[
        str | None, Option(help="The port's address.", show_default="the one that reaches the PACS")
    ] = None,
    rate: Annotated[float, Option(min=0, help="Images a minute; 0 for no limit.")] = 120,
    hours: Annotated[str | None, Option(help="Work only then, as in 19:00-06:30.")] = None,
    timeout: Annotated[
        float, Option(min=0.1, max=86400, help="Seconds that the PACS may be silent.")
    ] = 300,
    outage_seconds: Annotated[
        float, Option("--patience", min=0, help="Seconds to wait out an outage.")
    ] = 900,
    state: Annotated[
        Path | None,
        Option(file_okay=False, help="Progress, with --service.", show_default="mammoqc-pull"),
    ] = None,
    min_free_mb: Annotated[int, Option(min=0, help="Stop when the disk has less.")] = 2048,
    tls_ca: Annotated[Path | None, _pem("Use TLS with the PACS, and trust this authority.")] = None,
    tls_cert: Annotated[Path | None, _pem("Our certificate.")] = None,
    tls_key: Annotated[Path | None, _pem("Its key.")] = None,
) -> None:
    """Fetch past studies from a PACS, to score them or to train on them. Run it again to resume."""
    days = first.date(), (last or datetime.now().astimezone()).date()
    modalities = sorted({name.upper() for given in modality or ["MG"] for name in given.split(",")})
    for is_met, demand in (
        (count or bool(out) != bool(service), "give one of --out, --service and --count"),
        (not (state and out), "--out keeps its own progress, so leave out --state"),
        (days[0] <= days[1], "--from is after --to"),
        (days[0].year >= 1900 and days[1].year < 9999, "the dates are out of range"),
        (re.fullmatch(r"[!-\[\]-~][ -\[\]-~]{0,15}", ae_title), "--ae-title is not an AE title"),
        (all(map(re.compile("[A-Z0-9_]{1,16}").fullmatch, modalities)), "--modality is like MG"),
        (move_port or not move_host, "--move-host needs --move-port"),
        (bool(tls_cert) == bool(tls_key), "--tls-cert and --tls-key go together"),
        (tls_cert or not (tls_ca and move_port), "C-MOVE over TLS needs --tls-cert"),
    ):
        if not is_met:
            raise BadParameter(demand)

    from mammoqc.progress import say
    from mammoqc_service.pull.backfill import Backfill, Plan
    from mammoqc_service.pull.pace import Hours
    from mammoqc_service.settings.delivery import Peer

    plan = Plan(
        pacs=_parsed(Peer.parse, pacs, "the PACS"),
        first=days[0],
        last=days[1],
        out=None if count else out,
        service=None if count else service,
        token=os.environ.get("MAMMOQC_TOKEN", "").strip(),
        state=out / ".mammoqc-pull" if out else state or Path("mammoqc-pull"),
        modalities=[] if "ANY" in modalities else modalities,
        title=ae_title,
        move_port=move_port,
        move_host=move_host,
        rate=rate,
        hours=_parsed(Hours.parse, hours, "--hours") if hours else None,
        timeout=timeout,
        outage_seconds=outage_seconds,
        min_free_mb=min_free_mb,
        tls_ca=tls_ca,
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        Backfill(plan).run()
    except KeyboardInterrupt:
        say("Interrupted. Run it again to go on from here.")
        raise Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, before)


def _parsed(parse: Callable[[str], T], text: str, name: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise BadParameter(str(error), param_hint=name) from None
