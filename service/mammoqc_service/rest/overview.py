"""The overview of flags and verdicts. By operator, it is made from the quality figures."""

from datetime import date
from typing import Annotated, cast

from fastapi import APIRouter, HTTPException, Query

from mammoqc_service.quality import kinds, periods
from mammoqc_service.quality.kinds import GROUPINGS
from mammoqc_service.quality.overview import OperatorOverview, of_operators
from mammoqc_service.quality.selection import Selection
from mammoqc_service.rest.common import deny, problems
from mammoqc_service.rest.dimensions import CountedValues
from mammoqc_service.rest.quality_access import OperatorName, Viewing, catch_up
from mammoqc_service.review import overview
from mammoqc_service.review.overview import Overview

router = APIRouter(prefix="/v1", tags=["review"], responses=problems(401, 403, 422, 503))
_BY = [*overview.GROUPINGS, "operator"]
Grouping = Annotated[str, Query(pattern=f"^({'|'.join(_BY)})$", json_schema_extra={"enum": [*_BY]})]


@router.get("/overview")
def get_overview(
    viewer: Viewing,
    dimensions: CountedValues,
    by: Grouping = "site",
    since: Annotated[date | None, Query(description="The first day of arrival, in UTC")] = None,
    until: Annotated[date | None, Query(description="The last day")] = None,
    backfill: Annotated[bool, Query(description="Backfills in place of live images")] = False,
    operator: OperatorName = None,
) -> OperatorOverview | Overview:
    """Flags, verdicts and misses over time.

    With `by=operator` or an `operator`, the days are those of acquisition, backfills are included,
    and each group also has its quality figures.
    """
    service = viewer.service
    if by != "operator" and operator is None:
        if not viewer.may("read"):
            raise deny(service, viewer.actor, "read")
        with service.database.read() as tx:
            return overview.overview(tx, by, since, until, dimensions, backfill=backfill)

    if backfill or not {by, *dimensions} <= {*GROUPINGS}:
        raise HTTPException(422, "Operators' figures go by site and device, and include backfills.")
    first, last = map(periods.clamped, (since or periods.EARLIEST, until or periods.LATEST))
    selection = viewer.limit(Selection(first, last, operator, **dimensions), by_person=True)
    catch_up(service)
    with service.database.snapshot() as tx:
        return of_operators(tx, selection, cast(kinds.Grouping, by))
