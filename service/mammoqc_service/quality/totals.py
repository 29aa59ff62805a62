"""Writing and reading the sums of the entries' counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from mammoqc_service.quality import periods
from mammoqc_service.quality.kinds import GROUPINGS, Grouping
from mammoqc_service.quality.periods import Period
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import sums
from mammoqc_service.store.database import Transaction

Counts = dict[str, int]  # no value is 0
# The groupings that a row keeps apart; the others are empty in it. The coarsest level is first.
# In a month each radiographer works at many devices, and most figures need only one of the two.
LEVELS = {
    "rooms": {*GROUPINGS} - {"operator"},
    "people": {*GROUPINGS} - {"device"},
    "all": {*GROUPINGS},
}
_KEY = sums.primary_key.columns.keys()
_THIS = sa.and_(*(sums.c[name] == sa.bindparam(f"this_{name}") for name in _KEY))
_SELECT, _UPDATE = sa.select(sums.c.counts).where(_THIS), sa.update(sums).where(_THIS)
_DELETE = sa.delete(sums).where(_THIS)


class Cell(NamedTuple):
    operator: str
    site: str
    device: str
    view: str


def add(total: Counts, counts: Mapping[str, int], sign: int = 1) -> Counts:
    """Changes `total`."""
    for key, amount in counts.items():
        if value := total.get(key, 0) + sign * amount:
            total[key] = value
        else:
            del total[key]
    return total


def total_of(parts: Iterable[Counts]) -> Counts:
    total: Counts = {}
    for counts in parts:
        add(total, counts)
    return total


def to_text(counts: Counts) -> str:
    return to_json(counts).decode()


def rows_of(day: date, cell: Cell) -> Iterator[tuple[object, ...]]:
    """The primary keys of the sums that include this day and cell."""
    for span in periods.STORED:
        for level in _levels_of(span):
            values = (getattr(cell, name) if name in LEVELS[level] else "" for name in GROUPINGS)
            yield span, level, Period.around(day, span).first, *values


def _levels_of(span: str) -> Iterable[str]:
    return ["all"] if span == "day" else LEVELS  # a day has few cells anyway


def change(tx: Transaction, changes: Mapping[tuple[date, Cell], Counts]) -> None:
    """A row that is left empty is deleted, and with it an erased image's operator."""
    rows: defaultdict[tuple[object, ...], Counts] = defaultdict(dict)
    for (day, cell), counts in changes.items():
        for row in rows_of(day, cell):
            add(rows[row], counts)
    for values in filter(rows.get, rows):
        key = dict(zip(_KEY, values, strict=True))
        this = {f"this_{name}": value for name, value in key.items()}
        if (stored := tx.run(_SELECT, this).scalar()) is None:
            tx.run(sa.insert(sums), key | {"counts": to_text(rows[values])})
        elif counts := add(from_json(stored), rows[values]):
            tx.run(_UPDATE, this | {"counts": to_text(counts)})
        else:
            tx.run(_DELETE, this)


def extent(tx: Transaction) -> tuple[date, date] | None:
    """The first and the last day on which anything is counted."""
    days = sa.select(sums.c.first).filter_by(span="day", level="all").limit(1)
    first = tx.scalar(days.order_by(sums.c.first))
    return (first, tx.scalar(days.order_by(sums.c.first.desc()))) if first else None


def read(
    tx: Transaction, wanted: Sequence[Period], selection: Selection, by: Iterable[Grouping]
) -> Iterator[tuple[int, Cell, Counts, int]]:
    """Counts to add or subtract: the place of their period in `wanted`, the cell, and the sign.

    Of the cell, only the groupings in `by` are sure to be set.
    """
    query = sa.select(*sums.c["first", "counts", *GROUPINGS])
    for where, days in _terms(tx, wanted, selection, by):
        for row in tx.run(query.where(where)).all():
            place, sign = days[row.first]
            yield place, Cell._make(row[2:]), from_json(row.counts), sign


def _terms(
    tx: Transaction, wanted: Sequence[Period], selection: Selection, by: Iterable[Grouping]
) -> Iterator[tuple[sa.ColumnElement[bool], dict[date, tuple[int, int]]]]:
    """For each span, the rows to read, and by their first day their place and sign."""
    first, last = extent(tx) or (selection.since, selection.until)
    # Nothing lies beyond these days, so a whole period can stand for the part that is asked for.
    since = periods.EARLIEST if selection.since <= first else selection.since
    until = periods.LATEST if selection.until >= last else selection.until
    terms: defaultdict[str, dict[date, tuple[int, int]]] = defaultdict(dict)
    for place, period in enumerate(wanted):
        for term, sign in periods.terms(period, since, until).items():
            terms[term.span][term.first] = place, sign
    chosen = selection.conditions(tx, sums)
    needed = {*by, *(name for name in GROUPINGS if getattr(selection, name))}
    for span, days in terms.items():
        level = next(level for level in _levels_of(span) if needed <= LEVELS[level])
        rows = sums.c.span == span, sums.c.level == level, sums.c.first.in_(days)
        yield sa.and_(*rows, *chosen), days


def by_cell(tx: Transaction, selection: Selection) -> dict[Cell, Counts]:
    found: defaultdict[Cell, Counts] = defaultdict(dict)
    for _, cell, counts, sign in read(tx, _years(tx, selection), selection, GROUPINGS):
        add(found[cell], counts, sign)
    return {cell: counts for cell, counts in found.items() if counts}


def total(tx: Transaction, selection: Selection, *keys: str) -> list[int]:
    """Of a few keys, which the database picks out faster than whole rows can be read."""
    as_json = sa.type_coerce if tx.connection.dialect.name == "sqlite" else sa.cast
    amounts = (sa.func.sum(as_json(sums.c.counts, sa.JSON)[key].as_integer()) for key in keys)
    query, found = sa.select(sums.c.first, *amounts).group_by(sums.c.first), Counter[str]()
    for where, days in _terms(tx, _years(tx, selection), selection, ()):
        for row in tx.run(query.where(where)):
            _, sign = days[row.first]
            found.update({key: sign * (row[i] or 0) for i, key in enumerate(keys, 1)})
    return [found[key] for key in keys]


def _years(tx: Transaction, selection: Selection) -> list[Period]:
    first, last = extent(tx) or (periods.LATEST, periods.EARLIEST)
    first, last = max(first, selection.since), min(last, selection.until)
    return list(periods.overlapping("year", first, last))


def values(tx: Transaction, selection: Selection) -> dict[str, set[str]]:
    """Those that each dimension has had at any time."""
    levels = ["all"] if selection.operator else ["people", "rooms"]
    query = sa.select(*sums.c[GROUPINGS]).distinct().filter_by(span="year")
    cells = tx.run(query.where(sums.c.level.in_(levels), *selection.conditions(tx, sums))).all()
    return {name: {cell[i] for cell in cells} - {""} for i, name in enumerate(GROUPINGS)}
