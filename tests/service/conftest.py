import shutil

import pytest

from mammoqc.bundle import Bundle
from mammoqc_service.pipeline.intake import Intake
from mammoqc_service.settings import Settings
from mammoqc_service.store.storage import Storage
from testkit import servers
from testkit.service import Installation


@pytest.fixture
def redis():
    with servers.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def service(tmp_path_factory, bundle):
    """One `mammoqc serve` with the default settings, shared by the tests that do it no harm."""
    with Installation(tmp_path_factory.mktemp("service"), model=bundle) as installation:
        yield installation.serve(log_level="debug")


@pytest.fixture
def site(tmp_path, bundle):
    with Installation(tmp_path, model=bundle) as installation:
        yield installation


@pytest.fixture
def cluster(site, redis, postgresql):
    site.settings |= {"redis_url": redis.url, "database_url": postgresql.new_database()}
    return site


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql").new_database()
    return None


@pytest.fixture
def open_intake(tmp_path, database_url):
    """The store on each database, in this process and with no worker."""
    opened = []

    def open_intake(**settings):
        known = {"data_dir": tmp_path / "data", "database_url": database_url, "min_free_mb": 1}
        opened.append(Storage(Settings(**known | settings)))
        return Intake(opened[-1], lambda: None)

    yield open_intake
    for storage in opened:
        storage.database.close()


@pytest.fixture
def other_bundle(bundle, tmp_path):
    """The same networks under another id."""
    copy = shutil.copytree(bundle, tmp_path / "other")
    (copy / "extra.npz").touch()
    return Bundle.seal(copy, Bundle.open(bundle).manifest).folder
