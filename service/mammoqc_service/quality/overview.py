"""The review's overview for operators. It goes by day of acquisition, and includes backfills."""

from collections.abc import Sequence
from datetime import date

from pydantic import BaseModel, Field

from mammoqc_service.quality import figures, totals
from mammoqc_service.quality.kinds import Grouping
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.totals import Counts
from mammoqc_service.review import overview
from mammoqc_service.store.database import Transaction

_KEYS = {  # of the counts that make up each of the overview's figures
    "scored": ["images"],
    "flagged": ["flagged"],
    "confirmed": ["flagged:outlier"],
    "dismissed": ["flagged:inlier"],
    "unsure": ["flagged:uncertain"],
    "open": ["flagged:open"],
    "expected": ["flagged:expected"],
    "checked": ["sampled:outlier", "sampled:inlier"],
    "missed": ["sampled:outlier"],
    "recorded_misses": ["sampled:outlier", "passed:outlier"],
}
_USUAL_DAYS = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365}


class OperatorFigures(overview.Figures, figures.Figures):
    """Flags and verdicts, with the quality figures."""


class OperatorOverview(BaseModel):
    periods: list[date] = Field(description="The first day of each calendar period")
    period_days: int = Field(description="Their usual length")
    total: OperatorFigures
    programme: OperatorFigures
    groups: list[OperatorFigures] = Field(description="By name, never by rank")


def of_operators(tx: Transaction, selection: Selection, by: Grouping) -> OperatorOverview:
    found = figures.series(tx, selection, by)
    programme = totals.total_of(found.programme)
    groups = list(found.groups.items())[: figures.MOST_GROUPS]
    return OperatorOverview(
        periods=[period.first for period in found.periods],
        period_days=_USUAL_DAYS[found.span],
        total=_figures(None, found.total, programme),
        programme=_figures(None, found.programme, None),
        groups=[_figures(name, counts, programme) for name, counts in groups],
    )


def _figures(
    name: str | None, steps: Sequence[Counts], programme: Counts | None
) -> OperatorFigures:
    series = {
        figure: [sum(counts.get(key, 0) for key in keys) for counts in steps]
        for figure, keys in _KEYS.items()
    }
    return OperatorFigures(
        **dict(figures.figures(name, totals.total_of(steps), programme)),
        **{figure: sum(amounts) for figure, amounts in series.items()},
        series=series,
    )
