"""No query parameter is ignored."""

import re
import threading
from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient

from mammoqc_service.rest.app import create_app
from mammoqc_service.runtime.health import Health
from testkit.bench import FAILED, FAULTY, PASSED, SKIPPED, Bench


@pytest.fixture
def bench(open_intake):
    return Bench(open_intake())


@pytest.fixture
def api(bench):
    stop = threading.Event()
    app = create_app(bench.intake, Health({}, {}, stop), stop)
    return TestClient(app, base_url="http://localhost", client=("127.0.0.1", 1))


@pytest.mark.parametrize("database_url", [None])
def test_every_route_refuses_a_parameter_that_it_does_not_know(api):
    paths = api.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(routes) > 25
    for method, path in routes:
        response = api.request(method, re.sub(r"\{\w+\}", "1", path) + "?Doe^Jane=1")
        assert response.status_code == 422, (method, path)
        assert "unknown" in response.text
        assert "Jane" not in response.text
        assert "422" in paths[path][method]["responses"]
    assert "site" in api.get("/v1/images?sight=North").json()["detail"]
    assert api.get("/v1/images?status=failed&status=queued").status_code == 422


def test_results_are_filtered_by_outcome_study_and_end(bench, api):
    passed, flagged = bench.add(PASSED), bench.add(FAULTY, StudyInstanceUID="1.2")
    middle = datetime.now(UTC).isoformat()
    failed, skipped = bench.add(FAILED), bench.add(SKIPPED, PresentationIntentType="FOR PROCESSING")
    bench.submit(queued := bench.image())

    def check(expected, **filters):
        found, cursor = [], {}
        while cursor is not None:
            page = api.get("/v1/images", params={"limit": 2, **filters, **cursor}).json()
            found += [item["sop_instance_uid"] for item in page["items"]]
            cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
        assert found == [ds.SOPInstanceUID for ds in expected]

    check([passed], outcome="pass")
    check([flagged], outcome="flag")
    check([queued, skipped, failed], outcome="unjudged")
    check([failed], outcome="unjudged", status="failed")
    check([], outcome="pass", flagged=True)
    check([], outcome="unjudged", status="scored")
    check([], outcome="pass", category="improper_placement")
    check([flagged, passed], until=middle)
    check([flagged], study_instance_uid="1.2")
    check([queued, skipped, failed, passed], study_instance_uid=bench.study)
    check([passed], study_instance_uid=bench.study, until=middle)
