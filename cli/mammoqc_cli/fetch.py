"""`mammoqc fetch-model`: bring a bundle from S3, as the chart does before a worker starts."""

from typing import Annotated

from typer import Argument, Option

from mammoqc_cli.models import OutOption


def fetch_model(
    url: Annotated[str, Argument(help="s3://BUCKET/PREFIX, under which the bundle's files lie.")],
    out: OutOption,
    endpoint_url: Annotated[
        str | None, Option(envvar="MAMMOQC_S3_ENDPOINT_URL", help="An S3 server other than AWS.")
    ] = None,
) -> None:
    """Download a model bundle from S3, and verify it."""
    from mammoqc.progress import say
    from mammoqc_service.spool.models import fetch_bundle

    say(f"Model {fetch_bundle(url, endpoint_url, out).id} is in {out}.")
