"""Calendar periods, and the fewest stored ones that add up to any range of days."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Literal, NamedTuple, Self

Span = Literal["day", "week", "month", "quarter", "year"]
STORED: tuple[Span, ...] = ("day", "month", "quarter", "year")
EARLIEST, LATEST = date(1970, 1, 1), date(2999, 12, 31)
DAY = timedelta(days=1)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_PARTS: dict[Span, Span] = {"week": "day", "month": "day", "quarter": "month", "year": "quarter"}
_MOST_DAYS: dict[Span, int] = {"day": 16, "week": 62, "month": 400, "quarter": 1200}  # of a trend


class Period(NamedTuple):
    span: Span
    first: date

    @classmethod
    def around(cls, day: date, span: Span) -> Self:
        if months := _MONTHS.get(span):
            return cls(span, date(day.year, day.month - (day.month - 1) % months, 1))
        return cls(span, day - day.weekday() * DAY if span == "week" else day)

    @property
    def last(self) -> date:
        if months := _MONTHS.get(self.span):
            years, month = divmod(self.first.month - 1 + months, 12)
            return date(self.first.year + years, month + 1, 1) - DAY
        return self.first + 6 * DAY if self.span == "week" else self.first


def clamped(day: date) -> date:
    return min(max(day, EARLIEST), LATEST)


def overlapping(span: Span, first: date, last: date) -> Iterator[Period]:
    while first <= last:
        yield (period := Period.around(first, span))
        first = period.last + DAY


def trend_span(first: date, last: date) -> Span:
    days = (last - first).days + 1
    return next((span for span, most in _MOST_DAYS.items() if days <= most), "year")


def terms(period: Period, first: date, last: date) -> dict[Period, int]:
    """Stored periods, each with 1 or -1, whose sum is the days of `period` in this range."""
    if period.last < first or last < period.first:
        return {}
    stored = period.span in STORED
    if stored and first <= period.first and period.last <= last:
        return {period: 1}
    parts = list(overlapping(_PARTS[period.span], period.first, period.last))
    added = {term: sign for part in parts for term, sign in terms(part, first, last).items()}
    if not stored:
        return added
    # The same sum, written as the whole period less what lies outside the range.
    reduced = Counter({period: 1, **added})
    reduced.subtract(parts)
    return min(added, {term: sign for term, sign in reduced.items() if sign}, key=len)
