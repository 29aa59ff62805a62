import re

import pytest

from mammoqc.bundle import MANIFEST, Bundle
from mammoqc.errors import MammoqcError
from mammoqc_service.spool.models import fetch_bundle


@pytest.fixture
def prefix(s3, model_prefix, monkeypatch):
    for name, value in s3.credentials.items():
        monkeypatch.setenv(name, value)
    return model_prefix


def test_it_fetches_the_bundle_alone_and_may_run_again(s3, put, prefix, bundle, tmp_path):
    put(f"{prefix}/model.key", b"not in the bundle")
    for _ in range(2):
        fetch_bundle(f"s3://{s3.bucket}/{prefix}/", s3.endpoint, tmp_path)
        assert Bundle.open(tmp_path).manifest == Bundle.open(bundle).manifest
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in bundle.iterdir()}


def test_a_bad_bundle_is_named_and_leaves_nothing(s3, put, prefix, tmp_path):
    url = f"s3://{s3.bucket}/{prefix}"

    def refused(reason):
        with pytest.raises(MammoqcError, match=re.escape(reason)):
            fetch_bundle(url, s3.endpoint, tmp_path)
        assert list(tmp_path.iterdir()) == []

    put(f"{prefix}/cvae.onnx", b"cut short")
    refused(f"the model {url} is damaged: cvae.onnx fails its checksum")
    put(f"{prefix}/{MANIFEST}", b"<html>")
    refused(f"the model {url} is damaged: {MANIFEST} cannot be parsed")
    url += "/elsewhere"
    refused(f"cannot fetch {MANIFEST} from {url} (NoSuchKey)")


def test_it_overwrites_no_other_folder(s3, prefix, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(MammoqcError, match="exists already"):
        fetch_bundle(f"s3://{s3.bucket}/{prefix}", s3.endpoint, tmp_path)
