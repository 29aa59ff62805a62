"""Listing and opening objects. The endpoint and credentials come from boto3's usual sources."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO, cast

import boto3
import smart_open.s3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from mammoqc.errors import MammoqcError
from mammoqc.reading.refusal import Refusal

SCHEME = "s3://"
CONNECTIONS = 32


class S3:
    @cached_property
    def _client(self) -> Any:
        # As in the service, the cloud's metadata address is asked only if the user allows it.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            session = boto3.Session()
            config = Config(
                signature_version=None if session.get_credentials() else UNSIGNED,
                retries={"mode": "standard"},
                connect_timeout=10,
                max_pool_connections=CONNECTIONS,
            )
            return session.client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise MammoqcError(f"cannot set up S3: {error}") from None

    def objects(self, url: str) -> Iterator[tuple[str, str]]:
        """The URL and version of the object at `url`, and of all under it as under a folder."""
        bucket, key = _locate(url)
        folder = key if key.endswith("/") or not key else f"{key}/"
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
        try:
            for found in (item for page in pages for item in page.get("Contents", ())):
                name = found["Key"]
                if (name == key or name.startswith(folder)) and not name.endswith("/"):
                    yield f"{SCHEME}{bucket}/{name}", found["ETag"]
        except (BotoCoreError, ClientError) as error:
            raise MammoqcError(f"cannot list {SCHEME}{bucket}: {_cause(error)}") from None

    def version(self, url: str) -> str:
        bucket, key = _locate(url)
        try:
            return str(self._client.head_object(Bucket=bucket, Key=key)["ETag"])
        except ClientError as error:
            raise _unreadable(error) from None
        except BotoCoreError as error:  # no connection: each further object would wait as long
            raise MammoqcError(f"cannot reach {SCHEME}{bucket}: {_cause(error)}") from None

    @contextmanager
    def open(self, url: str) -> Iterator[BinaryIO]:
        """A file that can seek, so that an archive is read without a download."""
        try:
            with smart_open.s3.open(*_locate(url), "rb", client=self._client) as file:
                yield cast(BinaryIO, file)
        except BotoCoreError as error:
            raise _unreadable(error) from None
        except OSError as error:
            if answer := getattr(error, "backend_error", None):
                raise _unreadable(answer) from None
            raise


def _locate(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    return bucket, key


def _unreadable(error: Exception) -> Refusal:
    return Refusal("unreadable_file", f"Cannot read the object: {_cause(error)}.")


def _cause(error: Exception) -> str:
    """Without the error's own text, which quotes the key."""
    if isinstance(error, ClientError):
        return f"S3 answered {error.response['Error']['Code']}"
    return type(error).__name__
