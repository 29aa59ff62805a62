import csv
import os
import random
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from mammoqc_service.store import images
from testkit.senders import image, to_bytes
from testkit.service import ROOT
from testkit.verdicts import FAILED, PASSED, add, flagged


@pytest.mark.parametrize("database_url", [None])
@pytest.mark.parametrize(
    ("equal", "category", "possible"),
    [
        ({"site": "North", "status": "failed", "flagged": False}, None, False),
        ({"status": "skipped"}, "implant", False),
        ({"flagged": False}, "implant", False),
        ({"status": "failed"}, None, True),
        ({"status": "scored", "flagged": False}, None, True),
        ({"status": "scored", "flagged": True}, "implant", True),
    ],
)
def test_filters_that_no_image_can_match_read_no_rows(open_intake, equal, category, possible):
    statements = []
    with open_intake().storage.database.read() as tx:
        sa.event.listen(tx.connection, "before_execute", lambda *call: statements.append(call))
        wanted = images.ResultFilters(category=category, **equal)
        assert images.page(tx, wanted, None, 10) == ([], None)
    assert bool(statements) == possible


def test_any_filters_give_full_pages_of_exactly_the_matches(open_intake, monkeypatch):
    monkeypatch.setattr(images, "_STRIDE", 5)
    choices, start, stored = random.Random(0), datetime(2024, 1, 1, tzinfo=UTC), []
    values = {"site": ["north", "south", None], "device": ["a", "b", None], "view": ["CC", "MLO"]}
    results = [PASSED, PASSED, FAILED, flagged("implant"), flagged("paddle", "implant")]
    with open_intake().storage.database.write() as tx:
        for day in range(80):
            facts = {name: choices.choice(given) for name, given in values.items()}
            result, id, at = choices.choice(results), f"{day:032x}", start + timedelta(day)
            add(tx, result, id=id, received_at=at, **facts)
            own = {*facts.items(), ("status", result.status), ("flagged", result.flagged)}
            stored.insert(0, (id, at, own | {("category", h.category) for h in result.hints}))

        values |= {"status": ["scored", "failed"], "flagged": [True, False]}
        values |= {"category": ["implant", "paddle"], "site": ["north", "unknown"], "device": "ab"}
        matched = 0
        for _ in range(60):
            equal = {k: choices.choice(v) for k, v in values.items() if choices.random() < 0.3}
            since = start + timedelta(choices.choice([-1, 30]))
            until = start + timedelta(choices.choice([60, 99]))
            wanted, pages, before = (
                images.ResultFilters(since=since, until=until, **equal),
                [],
                None,
            )
            while not pages or before:
                page, before = images.page(tx, wanted, before, 7)
                pages.append([image.id for image in page])
            ids = [id for id, at, own in stored if since <= at < until and own >= {*equal.items()}]
            assert pages == [ids[n : n + 7] for n in range(0, max(len(ids), 1), 7)], equal
            matched += bool(ids)
        assert matched > 30


MIGRATION = """
import sqlalchemy as sa
from alembic import op
from mammoqc_service.review.tables import daily_counts

revision, down_revision = "added", "{head}"

def upgrade():
    op.add_column("images", sa.Column("patient_id", sa.Text))
    op.create_index("ix_images_patient_id_seq", "images", ["patient_id", "seq"])
    daily_counts.drop(op.get_bind())
    daily_counts.create(op.get_bind())
"""


def test_a_new_dimension_takes_one_line_and_a_migration(site, tmp_path):
    """In a copy of the service. The patient's id stands in for any further field of `Header`."""
    copy = shutil.copytree(ROOT / "service", tmp_path / "service")
    store = copy / "mammoqc_service" / "store"
    declared, line = (
        "    view: str | None = None\n",
        "    patient_id: Annotated[str | None, COUNTED]",
    )
    source = (store / "dimensions.py").read_text()
    (store / "dimensions.py").write_text(source.replace(declared, f"{declared}{line} = None\n"))
    head = ScriptDirectory(str(store / "migrations")).get_current_head()
    (store / "migrations" / "versions" / "added.py").write_text(MIGRATION.format(head=head))
    site.environment = {"PYTHONPATH": os.pathsep.join([str(copy), *sys.path])}
    service = site.serve()
    ids = {name: service.post(to_bytes(image(PatientID=name))).json()["id"] for name in "ab"}
    service.http.put(f"/v1/images/{ids['b']}/review", json={"label": "inlier"})

    def get(path, **parameters):
        return service.http.get(f"/v1/{path}", params=parameters).raise_for_status()

    assert [result["id"] for result in service.results(patient_id="a")] == [ids["a"]]
    pools = [get("worklist", show=show, patient_id="a").json() for show in ("passed", "flagged")]
    assert [(e["id"], e["patient_id"]) for p in pools for e in p["items"]] == [(ids["a"], "a")]
    assert {g["name"] for g in get("overview", by="patient_id").json()["groups"]} == {"a", "b"}
    assert get("overview", patient_id="a").json()["total"]["scored"] == 1
    assert {"name": "patient_id", "counted": True, "values": ["a", "b"]} in get("dimensions").json()
    [label] = csv.DictReader(get("labels.csv").text.splitlines())
    assert label["patient_id"] == "b"
