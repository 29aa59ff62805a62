"""Flag rates, confirmed rates and the estimate of misses, from the daily counts."""

import math
from collections import defaultdict
from datetime import date, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, Field, computed_field

from mammoqc_service.review.kinds import FLAGS
from mammoqc_service.review.ledger import EPOCH
from mammoqc_service.review.tables import daily_counts
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import COUNTED_DIMENSIONS

GROUPINGS = (*COUNTED_DIMENSIONS, "category")

MOST_PERIODS = 60
MOST_GROUPS = 200
_STEPS = (1, 7, 28, 91, 364)  # days
_MONDAY = 4  # the first after the epoch
_Z = 1.959964

_CELL = daily_counts.c
_FLAGGED, _SAMPLED = _CELL.pool.in_(FLAGS), _CELL.pool == "sampled"
_COUNTED = {
    "scored": sa.true(),
    "flagged": _FLAGGED,
    "confirmed": _FLAGGED & (_CELL.label == "outlier"),
    "dismissed": _FLAGGED & (_CELL.label == "inlier"),
    "unsure": _FLAGGED & (_CELL.label == "uncertain"),
    "open": (_CELL.pool == "flagged") & (_CELL.label == ""),
    "expected": (_CELL.pool == "expected") & (_CELL.label == ""),
    "checked": _SAMPLED & _CELL.label.in_(["outlier", "inlier"]),
    "missed": _SAMPLED & (_CELL.label == "outlier"),
    "recorded_misses": ~_FLAGGED & (_CELL.label == "outlier"),
}
Series = dict[str, list[int]]
Group = tuple[str | None, str | None]  # its name, and the site of a device


class Estimate(BaseModel):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Figures(BaseModel):
    name: str | None = Field(description="A dimension's value, or a category. Null for the total.")
    site: str | None = Field(None, description="Of a device, since two sites' can share a name")
    scored: int = Field(description="For a category, every scored image")
    flagged: int
    confirmed: int
    dismissed: int
    unsure: int
    open: int = Field(description="Flags that wait for a verdict")
    expected: int = Field(description="Flags without a verdict that need none")
    checked: int = Field(description="Spot checks that were judged outlier or inlier")
    missed: int = Field(description="Those that were judged outlier")
    recorded_misses: int = Field(description="All that passed and were judged outlier")
    series: Series = Field(description="Each of these counts, for each period")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flag_rate(self) -> float | None:
        return self.flagged / self.scored if self.scored else None

    @computed_field(description="Of the flags that were confirmed or dismissed")  # type: ignore[prop-decorator]
    @property
    def confirmed_rate(self) -> float | None:
        decided = self.confirmed + self.dismissed
        return self.confirmed / decided if decided else None

    @computed_field(description="The share of outliers among the images that passed")  # type: ignore[prop-decorator]
    @property
    def miss_rate(self) -> Estimate | None:
        """Never below the misses on record, which include those that people came across."""
        if not self.checked:
            return None
        least = self.recorded_misses / (self.scored - self.flagged)
        estimate = wilson(self.missed, self.checked)
        return Estimate(**{name: max(share, least) for name, share in estimate})


class Overview(BaseModel):
    periods: list[date] = Field(description="The first day of each")
    period_days: int
    total: Figures
    groups: list[Figures] = Field(description=f"The {MOST_GROUPS} with the most flags")


def overview(
    tx: Transaction,
    by: str,
    since: date | None,
    until: date | None,
    equal: dict[str, str],
    *,
    backfill: bool = False,
) -> Overview:
    today = (tx.now.date() - EPOCH).days
    last = min((until - EPOCH).days, today) if until else today
    earliest = tx.scalar(sa.select(sa.func.min(_CELL.day))) or last
    first = max((since - EPOCH).days if since else 0, earliest)
    step = next((step for step in _STEPS if last - first < step * MOST_PERIODS), _STEPS[-1])
    starts = range(first - (first - _MONDAY) % min(step, 7), last + 1, step)

    group = _CELL["hint" if by == "category" else by]
    places = [_CELL.site] if by == "device" else []
    period = ((_CELL.day - starts.start) // step).label("period")
    sums = [
        sa.func.sum(sa.case((which, _CELL.images), else_=0)).label(count)
        for count, which in _COUNTED.items()
    ]
    query = sa.select(group, *places, period, *sums).where(_CELL.day.between(first, last))
    query = query.filter_by(backfill=backfill, **equal)
    series: defaultdict[Group, Series] = defaultdict(
        lambda: {count: [0] * len(starts) for count in _COUNTED}
    )
    for row in tx.run(query.group_by(group, *places, period)).mappings():
        for key in ((row[group], row.get("site") if places else None), (None, None)):
            for count, amounts in series[key].items():
                amounts[row["period"]] += row[count]

    total = series[None, None]
    shared = {"scored": total["scored"]} if by == "category" else {}
    groups = [_figures(key, counts | shared) for key, counts in series.items() if key[0]]
    groups.sort(key=lambda group: (-group.flagged, -group.scored, group.name, group.site))
    return Overview(
        periods=[EPOCH + timedelta(start) for start in starts],
        period_days=step,
        total=_figures((None, None), total),
        groups=groups[:MOST_GROUPS],
    )


def wilson(hits: int, trials: int) -> Estimate:
    """Wilson's interval, which is also valid when there are no hits."""
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return Estimate(value=hits / trials, low=max(centre - half, 0), high=min(centre + half, 1))


def _figures(group: Group, series: Series) -> Figures:
    sums = {count: sum(amounts) for count, amounts in series.items()}
    return Figures(name=group[0], site=group[1], series=series, **sums)
