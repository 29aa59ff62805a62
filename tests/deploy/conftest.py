import uuid
from functools import partial

import pytest
from botocore.exceptions import ReadTimeoutError

from testkit import servers


@pytest.fixture
def put(s3):
    """Write an object, however busy the disk is."""

    def put(key, content):
        attempt = partial(s3.client.put_object, Bucket=s3.bucket, Key=key, Body=content)
        servers.until(attempt, ignore=ReadTimeoutError)

    return put


@pytest.fixture
def model_prefix(put, bundle):
    """Where the bundle lies in the bucket."""
    prefix = f"models/{uuid.uuid4().hex}"
    for path in bundle.iterdir():
        put(f"{prefix}/{path.name}", path.read_bytes())
    return prefix
