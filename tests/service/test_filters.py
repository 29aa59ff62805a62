import pytest
import sqlalchemy as sa

from mammoqc_service.store import images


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
        assert images.page(tx, equal, category, None, None, 10) == ([], None)
    assert bool(statements) == possible
