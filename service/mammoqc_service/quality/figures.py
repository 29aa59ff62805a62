"""The figures of any selection, by group and over time, beside those of the whole programme."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

from pydantic import BaseModel, Field

from mammoqc_service.quality import measures, people, periods, totals
from mammoqc_service.quality.intervals import Mean, Rate
from mammoqc_service.quality.kinds import Grouping
from mammoqc_service.quality.measures import MEASURES, Measure
from mammoqc_service.quality.periods import Period, Span
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.totals import Counts
from mammoqc_service.store.database import Transaction

MOST_GROUPS = 500


class Figures(BaseModel):
    name: str | None = Field(description="The group's. Null for a total.")
    images: int = Field(description="Those that were scored")
    studies: int
    rates: dict[str, Rate] = Field(description="By a measure's key; none without a denominator")
    means: dict[str, Mean]


class Step(BaseModel):
    """One period of a trend. For each measure, a count and its denominator, or a sum and count."""

    since: date
    until: date
    total: dict[str, tuple[float, int]]
    programme: dict[str, tuple[float, int]]


class Quality(BaseModel):
    measures: list[Measure] = Field(description="Those that the programme has in these days")
    total: Figures = Field(description="Of the selection")
    programme: Figures = Field(description="Of every operator, site and device")
    groups: list[Figures] = Field(description=f"By name, never by rank. At most {MOST_GROUPS}.")
    span: Span = Field(description="Of each step of the trend")
    trend: list[Step]


@dataclass(frozen=True)
class Series:
    """Counts for each period."""

    span: Span
    periods: list[Period]
    programme: list[Counts]
    total: list[Counts]
    groups: dict[str, list[Counts]]


def series(tx: Transaction, selection: Selection, by: Grouping) -> Series:
    first, last = totals.extent(tx) or (periods.LATEST, periods.EARLIEST)
    first, last = max(first, selection.since), min(last, selection.until)
    span = periods.trend_span(first, last)
    steps = list(periods.overlapping(span, first, last))

    def blank() -> list[Counts]:
        return [{} for _ in steps]

    names, groups = people.names(tx), defaultdict[str, list[Counts]](blank)
    for place, cell, counts, sign in totals.read(tx, steps, selection, [by]):
        name = names[cell.operator] if by == "operator" else getattr(cell, by)
        totals.add(groups[name][place], counts, sign)
    total = [totals.total_of(group[i] for group in groups.values()) for i in range(len(steps))]
    everything, programme = total, replace(selection, operator=None, site=None, device=None)
    if programme != selection:
        everything = blank()
        for place, _, counts, sign in totals.read(tx, steps, programme, ()):
            totals.add(everything[place], counts, sign)
    # A study has no view, and a group can have been added and taken away again.
    named = sorted((name for name in groups if name and any(groups[name])), key=str.casefold)
    return Series(span, steps, everything, total, {name: groups[name] for name in named})


def quality(tx: Transaction, selection: Selection, by: Grouping) -> Quality:
    found = series(tx, selection, by)
    programme = totals.total_of(found.programme)
    compared = None if by == "view" else programme  # one view is not expected to be like another
    return Quality(
        measures=[m for m in MEASURES.values() if (m.of or m.key) in programme],
        total=figures(None, totals.total_of(found.total), programme),
        programme=figures(None, programme),
        groups=[
            figures(name, totals.total_of(counts), compared)
            for name, counts in list(found.groups.items())[:MOST_GROUPS]
        ],
        span=found.span,
        trend=[
            Step(
                since=max(period.first, selection.since),
                until=min(period.last, selection.until),
                total=_fractions(total),
                programme=_fractions(everything),
            )
            for period, total, everything in zip(
                found.periods, found.total, found.programme, strict=True
            )
        ],
    )


def figures(name: str | None, counts: Counts, programme: Counts | None = None) -> Figures:
    return Figures(
        name=name,
        images=counts.get("images", 0),
        studies=counts.get("studies", 0),
        rates=measures.rates(counts, programme),
        means=measures.means(counts),
    )


def _fractions(counts: Counts) -> dict[str, tuple[float, int]]:
    rates = measures.DENOMINATORS.items()
    means = measures.means(counts).items()
    return {key: (counts.get(key, 0), counts[of]) for key, of in rates if of in counts} | {
        key: (round(mean.value * mean.count, 2), mean.count) for key, mean in means
    }
