"""`mammoqc serve`, the roles of a cluster, and what an administrator needs beside them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option, Typer

from mammoqc.errors import MammoqcError

Model = Annotated[Path | None, Option(help="A model bundle.")]
DataDir = Annotated[
    Path | None, Option(help="For the database and spool.", show_default="mammoqc-data")
]
Host = Annotated[str | None, Option(help="The address to listen on.", show_default="127.0.0.1")]
HttpPort = Annotated[int | None, Option(show_default="8000")]
DicomPort = Annotated[int | None, Option(show_default="11112")]
ProbePort = Annotated[int | None, Option(help="Answer /healthz and /readyz here.")]
Provider = Annotated[Literal["cpu", "cuda"] | None, Option(show_default="cpu")]
Workers = Annotated[int | None, Option(help="Scoring processes.", show_default="1")]
RedisUrl = Annotated[str | None, Option(help="The broker: redis://HOST:PORT/0.")]
DatabaseUrl = Annotated[str | None, Option(help="postgresql://HOST/NAME.", show_default="SQLite")]
Spool = Annotated[str | None, Option(help="A folder, or s3://BUCKET/PREFIX.")]

commands = Typer()
_MORE = "Each option is also a MAMMOQC_* variable, and docs/reference/settings.md lists many more."


@commands.command(epilog=_MORE)
def serve(
    model: Model = None,
    data_dir: DataDir = None,
    host: Host = None,
    http_port: HttpPort = None,
    dicom_port: DicomPort = None,
    provider: Provider = None,
    workers: Workers = None,
) -> None:
    """Run the DICOM listener, the REST API and the workers on this machine."""
    _run("serve", locals())


@commands.command(epilog=_MORE)
def api(
    redis_url: RedisUrl = None,
    database_url: DatabaseUrl = None,
    spool: Spool = None,
    data_dir: DataDir = None,
    host: Host = None,
    http_port: HttpPort = None,
) -> None:
    """Run the REST API of a cluster."""
    _run("api", locals())


@commands.command(epilog=_MORE)
def listener(
    redis_url: RedisUrl = None,
    database_url: DatabaseUrl = None,
    spool: Spool = None,
    data_dir: DataDir = None,
    host: Host = None,
    dicom_port: DicomPort = None,
    probe_port: ProbePort = None,
) -> None:
    """Run a DICOM listener of a cluster."""
    _run("listener", locals())


@commands.command(epilog=_MORE)
def worker(
    model: Model = None,
    redis_url: RedisUrl = None,
    database_url: DatabaseUrl = None,
    spool: Spool = None,
    data_dir: DataDir = None,
    provider: Provider = None,
    probe_port: ProbePort = None,
) -> None:
    """Run a Celery worker of a cluster."""
    _run("worker", locals())


def _token_name(name: str) -> str:
    from mammoqc_service.settings.tokens import check_name

    try:
        check_name(name)
    except ValueError as error:
        raise BadParameter(str(error)) from None
    return name


@commands.command()
def token(
    name: Annotated[
        str, Argument(help="Who will use it. The audit log shows this name.", callback=_token_name)
    ],
    scope: Annotated[
        list[str],
        Option(
            help="submit, read, review, room, own, people, lead, metrics, admin or proxy. "
            "Repeat for several."
        ),
    ],
) -> None:
    """Make an API token."""
    from mammoqc_service.settings.tokens import issue

    try:
        secret, entry = issue(name, scope)
    except ValueError as error:
        raise MammoqcError(f"cannot make that token: {error}") from None
    print(f"For the caller:  Authorization: Bearer {secret}")
    print(f"For the service: MAMMOQC_API_TOKENS={entry}")


@commands.command()
def revoke(
    name: Annotated[str, Argument(help="The token's name.")],
    database_url: DatabaseUrl = None,
    data_dir: DataDir = None,
) -> None:
    """Have the running service refuse a token."""
    _maintain("revoke", {"database_url": database_url, "data_dir": data_dir}, name=name)


@commands.command()
def migrate(database_url: DatabaseUrl = None, data_dir: DataDir = None) -> None:
    """Bring the database up to date, as every role also does when it starts."""
    _maintain("migrate", locals())


@commands.command()
def adopt_spool(
    database_url: DatabaseUrl = None, spool: Spool = None, data_dir: DataDir = None
) -> None:
    """Tie the database to a new spool, after the old one was lost."""
    _maintain("adopt_spool", locals())


@commands.command()
def trust_clock(database_url: DatabaseUrl = None, data_dir: DataDir = None) -> None:
    """Declare the clock right, after a long stop or a large correction."""
    _maintain("trust_clock", locals())


@commands.command()
def backup(
    file: Annotated[Path, Argument(help="A new file, or - for standard output.")],
    database_url: DatabaseUrl = None,
    data_dir: DataDir = None,
) -> None:
    """Copy the database into one file, which holds patient data. The service may be running."""
    _maintain("back_up", {"database_url": database_url, "data_dir": data_dir}, file=file)


@commands.command()
def restore(
    file: Annotated[Path, Argument(help="A backup, or - for standard input.")],
    replace: Annotated[bool, Option("--replace", help="Overwrite a database with images.")] = False,
    database_url: DatabaseUrl = None,
    spool: Spool = None,
    data_dir: DataDir = None,
) -> None:
    """Bring a backup back, without what was erased since. Stop every role first."""
    options = {"database_url": database_url, "spool": spool, "data_dir": data_dir}
    _maintain("restore", options, file=file, replace=replace)


def _maintain(task: str, options: dict[str, Any], **arguments: object) -> None:
    from mammoqc_service import maintenance
    from mammoqc_service.settings import Settings

    getattr(maintenance, task)(Settings.load(**options), **arguments)


def _run(role: str, options: dict[str, Any]) -> None:
    from mammoqc_service import roles
    from mammoqc_service.settings import Settings

    getattr(roles, role)(Settings.load(**options))
