"""The filter engine behind every list of images.

No index covers every mix of filters, and a query planner can choose one that scans the whole
table. So a search goes back in steps. Each step reads a fixed number of entries, its stride, from
the index that reaches furthest back with that many, and tests those images against all filters.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import DIMENSIONS, Dimensions
from mammoqc_service.store.schema import images

Condition = sa.ColumnElement[bool]
_END = 2**62


class Filters(Dimensions):
    """What every list can be filtered by. None lets all images through."""

    since: datetime | None = None  # received at or after
    until: datetime | None = None  # received before

    def dimensions(self) -> dict[str, str]:
        return self.model_dump(include=set(DIMENSIONS), exclude_none=True)


class Index(NamedTuple):
    """Rows that include every match, and that an index lists by the images' numbers."""

    image: sa.Column[int]
    where: Condition


class Page(NamedTuple):
    seqs: list[int]  # the images' numbers, newest first
    before: int | None  # where the next page begins; None on the last


def search(
    tx: Transaction,
    filters: Filters,
    matching: sa.Select[int],
    indexes: Sequence[Index],
    *,
    before: int | None,
    limit: int,
    strides: Iterable[int],
) -> Page:
    """`matching` selects `images.seq`. If the `strides` run out, the page is short."""
    start = _first_received(tx, filters.since) if filters.since else 0
    end = min(before or _END, _first_received(tx, filters.until) if filters.until else _END)
    indexes = indexes or [Index(images.c.seq, sa.true())]
    found: list[int] = []
    for stride in strides:
        reaches = ((_reach(tx, index, start, end, stride), index) for index in indexes)
        reach, (key, where) = min(reaches, key=lambda pair: pair[0])
        # Fetched apart: as a subquery, PostgreSQL may run it again for every image.
        stretch = tx.run(sa.select(key).where(where, key >= reach, key < end)).scalars().all()
        found += sorted(tx.run(matching.where(images.c.seq.in_(stretch))).scalars(), reverse=True)
        if len(found) > limit:
            return Page(found[:limit], found[limit - 1])
        if reach == start:
            return Page(found, None)
        end = reach
    return Page(found, end)


def conditions(filters: Filters, missing: str = "") -> Iterator[Condition]:
    """An image without a value for a dimension is taken to have the value `missing`."""
    yield unindexed(images.c.same_as, 0) == 0
    for name, value in filters.dimensions().items():
        yield unindexed(images.c[name], missing) == value
    received_at = unindexed(images.c.received_at, images.c.received_at)
    if filters.since:
        yield received_at >= filters.since
    if filters.until:
        yield received_at < filters.until


def unindexed(column: sa.Column[Any], missing: object) -> sa.ColumnElement[Any]:
    """The column inside a function, which keeps the planner from using that column's index."""
    return sa.func.coalesce(column, missing)


def indexes_for(image: sa.Column[int], equal: Mapping[str, object]) -> list[Index]:
    """The narrowest indexes of `image`'s table that consist of columns in `equal`, then `image`."""
    declared = (index.columns.keys() for index in image.table.indexes)
    usable = [set(names) for *names, last in sorted(declared) if last == image.name]
    usable = [names for names in usable if names and names <= equal.keys()]
    return [
        Index(image, sa.and_(*(image.table.c[name] == equal[name] for name in sorted(names))))
        for names in usable
        if not any(names < other for other in usable)
    ]


def values(tx: Transaction, dimension: str, limit: int) -> list[str | None]:
    """A dimension's first values in order, then None if an image has no value.

    Each is one look into the index, where DISTINCT would read all of it.
    """
    column, found = images.c[dimension], list[str | None]()
    least = sa.select(sa.func.min(column))
    value = tx.scalar(least)
    while value is not None and len(found) < limit:
        found.append(value)
        value = tx.scalar(least.where(column > value))
    unnamed = sa.select(images.c.seq).where(column.is_(None)).order_by(column, images.c.seq)
    return [*found, None] if tx.scalar(unnamed.limit(1)) else found


def _first_received(tx: Transaction, moment: datetime) -> int:
    later = sa.select(images.c.seq).where(images.c.received_at >= moment)
    return int(tx.scalar(later.order_by(images.c.received_at, images.c.seq).limit(1)) or _END)


def _reach(tx: Transaction, index: Index, start: int, end: int, stride: int) -> int:
    """How far back a stride along this index goes."""
    key = index.image
    back = sa.select(key).where(index.where, key >= start, key < end).order_by(key.desc())
    return int(tx.scalar(back.offset(stride - 1).limit(1)) or start)
