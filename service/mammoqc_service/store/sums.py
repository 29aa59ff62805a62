"""Rows that add up many images, such as counters.

Transactions that run at the same time share these rows. So each changes them last and in one
order. A row is then locked only during a commit, and no two transactions wait for each other.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count, groupby
from typing import NamedTuple

import sqlalchemy as sa

from mammoqc_service.store.database import STEP, Transaction

Key = tuple[object, ...]
_CREATED = "created_at"  # if a table has this column, a new row gets the time


class _Change(NamedTuple):
    table: sa.Table
    key: Key
    amounts: Mapping[str, float]


def add(tx: Transaction, table: sa.Table, key: Key, **amounts: float) -> None:
    """Add to the row with this primary key as the transaction commits.

    The first of the `amounts` is the row's count. A row whose count falls to zero is deleted.
    """
    tx.defer(_save, _Change(table, key, amounts))


def _save(tx: Transaction, changes: Sequence[_Change]) -> None:
    for table, own in groupby(sorted(changes, key=lambda c: c.table.name), lambda c: c.table):
        totals: dict[Key, dict[str, float]] = defaultdict(lambda: defaultdict(int))
        lowered: dict[Key, str] = {}  # the column of the count, in each row that may reach zero
        for change in own:
            if change.amounts[counted := next(iter(change.amounts))] < 0:
                lowered[change.key] = counted
            for column, amount in change.amounts.items():
                totals[change.key][column] += amount
        keys = sorted(totals, key=str)
        for start in range(0, len(keys), STEP):
            _write(tx, table, {key: totals[key] for key in keys[start : start + STEP]})
        for key, counted in lowered.items():
            this = (column == value for column, value in zip(table.primary_key, key, strict=True))
            tx.run(sa.delete(table).where(*this, table.c[counted] <= 0))


def _write(tx: Transaction, table: sa.Table, totals: Mapping[Key, Mapping[str, float]]) -> None:
    summed = tuple(dict.fromkeys(column for amounts in totals.values() for column in amounts))
    created = [tx.now] if _CREATED in table.c else []
    rows = [(*key, *(totals[key].get(column, 0) for column in summed), *created) for key in totals]
    values = {f"v{n}": value for n, value in enumerate(value for row in rows for value in row)}
    tx.run(_upsert(table, summed, len(rows)), values)


@lru_cache(256)
def _upsert(table: sa.Table, summed: tuple[str, ...], row_count: int) -> sa.TextClause:
    """Plain SQL that both databases take. SQLAlchemy would compile one of many rows each time."""
    key = [column.name for column in table.primary_key]
    columns = [*key, *summed, *([_CREATED] if _CREATED in table.c else [])]
    numbers = count()
    rows = [
        [sa.bindparam(f"v{next(numbers)}", type_=table.c[column].type) for column in columns]
        for _ in range(row_count)
    ]
    values = ", ".join(f"({', '.join(f':{value.key}' for value in row)})" for row in rows)
    totals = ", ".join(f'"{name}" = {table.name}."{name}" + excluded."{name}"' for name in summed)
    return sa.text(
        f"INSERT INTO {table.name} ({_quoted(columns)}) VALUES {values} "
        f"ON CONFLICT ({_quoted(key)}) DO UPDATE SET {totals}"
    ).bindparams(*(value for row in rows for value in row))


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)
