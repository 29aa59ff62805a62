"""Flags, verdicts and misses over time."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query

from mammoqc_service.rest.common import Reader, Service, problems
from mammoqc_service.rest.dimensions import CountedValues
from mammoqc_service.review import overview

router = APIRouter(prefix="/v1", tags=["review"], responses=problems(401, 403, 503))
Grouping = Annotated[
    str,
    Query(
        pattern=f"^({'|'.join(overview.GROUPINGS)})$",
        json_schema_extra={"enum": [*overview.GROUPINGS]},
    ),
]


@router.get("/overview")
def get_overview(
    service: Service,
    _: Reader,
    dimensions: CountedValues,
    by: Grouping = "site",
    since: Annotated[date | None, Query(description="The first day of arrival, in UTC")] = None,
    until: Annotated[date | None, Query(description="The last day")] = None,
    backfill: Annotated[bool, Query(description="Backfills in place of live images")] = False,
) -> overview.Overview:
    """Flags, verdicts and misses over time."""
    with service.database.read() as tx:
        return overview.overview(tx, by, since, until, dimensions, backfill=backfill)
