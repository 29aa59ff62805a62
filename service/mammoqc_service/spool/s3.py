"""A spool in an S3 bucket. Credentials come from boto3's usual sources."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from mammoqc.errors import MammoqcError
from mammoqc_service.errors import FileLost, Unavailable
from mammoqc_service.spool.folder import disk_errors

_CONFIG = Config(
    connect_timeout=3,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=32,
    # By default, uploads over HTTPS are `aws-chunked` with a trailing checksum. Some S3 servers
    # refuse those, and others store the framing as part of the file.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


def connect(endpoint: str | None) -> Any:
    # Without credentials boto3 would ask the cloud's metadata address for some.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    try:
        return boto3.Session().client("s3", endpoint_url=endpoint, config=_CONFIG)
    except (BotoCoreError, ValueError) as error:
        raise MammoqcError(f"cannot set up S3: {error}") from None


def locate(url: str) -> tuple[str, str]:
    """The bucket, and what every key begins with."""
    bucket, _, prefix = url.removeprefix("s3://").rstrip("/").partition("/")
    return bucket, prefix and f"{prefix}/"


def cause(error: Exception) -> str:
    if isinstance(error, ClientError):
        return str(error.response["Error"]["Code"])
    return type(error).__name__


class S3Spool:
    def __init__(self, url: str, endpoint: str | None, incoming: Path) -> None:
        self._bucket, self._prefix = locate(url)
        self.incoming = incoming.resolve()
        incoming.mkdir(mode=0o700, exist_ok=True)
        self._client = connect(endpoint)

    def put(self, key: str, path: Path) -> None:
        with _errors(), path.open("rb") as file:
            self._client.put_object(**self._at(key), Body=file)

    @contextmanager
    def fetch(self, key: str) -> Iterator[Path]:
        with _errors(), tempfile.NamedTemporaryFile(dir=self.incoming) as file:
            try:
                body = self._client.get_object(**self._at(key))["Body"]
            except self._client.exceptions.NoSuchKey:
                raise FileLost from None
            with closing(body):
                shutil.copyfileobj(body, file, 1 << 20)
            file.flush()
            yield Path(file.name)

    def has(self, key: str) -> bool:
        with _errors():
            try:
                self._client.head_object(**self._at(key))
            except ClientError as error:
                if error.response["Error"]["Code"] != "404":
                    raise
                return False
        return True

    def delete(self, key: str) -> None:
        with _errors():
            self._client.delete_object(**self._at(key))

    def listing(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        pages = self._client.get_paginator("list_objects_v2")
        with _errors():
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix):
                for item in page.get("Contents", ()):
                    yield item["Key"].removeprefix(self._prefix), item["LastModified"]

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}


@contextmanager
def _errors() -> Iterator[None]:
    with disk_errors():
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise Unavailable("spool", f"the S3 spool is unavailable ({cause(error)})") from error
