import os
from pathlib import Path

import pytest
from hypothesis import settings

import mammoqc
from testkit import servers
from testkit.bundles import train_tiny, write_archive

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

HEAVY_FIXTURES = {"bundle", "postgresql", "redis", "s3"}


def pytest_itemcollected(item):
    """Mark the tests that need torch or a server, which scripts/quick-test leaves out."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if HEAVY_FIXTURES & {*item.fixturenames} or parameters.get("database_url") == "postgresql":
        item.add_marker("heavy")


@pytest.fixture(scope="session")
def postgresql():
    with servers.PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with servers.S3() as server:
        yield server


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """A tiny model. To save training it on every run, name one in MAMMOQC_TEST_BUNDLE."""
    if ready := os.environ.get("MAMMOQC_TEST_BUNDLE"):
        return Path(ready)
    return train_tiny(tmp_path_factory.mktemp("bundle") / "tiny")


@pytest.fixture(scope="session")
def model(bundle):
    return mammoqc.load(bundle)


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"), patients=26)
