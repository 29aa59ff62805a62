from datetime import UTC, datetime, timedelta

import pytest

from testkit.bench import Bench
from testkit.destinations import SECRET, Archive, WebServer
from testkit.wrong_clock import stop_clock


@pytest.fixture
def database_url(request):
    """SQLite alone, unless the test is marked with `on_both_databases`."""
    if getattr(request, "param", None) == "postgresql":
        return request.getfixturevalue("postgresql").new_database()
    return None


@pytest.fixture
def open_bench(open_intake):
    def open_bench(study=None, **settings):
        known = {"study_quiet_seconds": 0, "webhook_secret": SECRET}
        return Bench(open_intake(**known | settings), study)

    return open_bench


@pytest.fixture
def archive():
    with Archive() as archive:
        yield archive


@pytest.fixture
def hook():
    with WebServer() as server:
        yield server


@pytest.fixture
def later(monkeypatch):
    """Stop the database's clock at some time after the test's start."""
    start = datetime.now(UTC)
    return lambda **time: stop_clock(monkeypatch, start + timedelta(**time))
