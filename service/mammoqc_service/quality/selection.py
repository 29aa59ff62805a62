"""Which images a figure or a list is about."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

import sqlalchemy as sa
from pydantic import AfterValidator, StringConstraints

from mammoqc_service.quality import people
from mammoqc_service.quality.periods import EARLIEST, LATEST, clamped
from mammoqc_service.store.database import Transaction

Day = Annotated[date, AfterValidator(clamped)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=1024, pattern=r"^[^\x00-\x1f]+$")
]


@dataclass(frozen=True)
class Selection:
    """None lets all through. Both days are included, and are days of acquisition."""

    since: date = EARLIEST
    until: date = LATEST
    operator: str | None = None
    site: str | None = None
    device: str | None = None
    view: str | None = None

    def values(self, tx: Transaction) -> dict[str, list[str]]:
        """For each dimension that is chosen, the stored values that match."""
        named = {"site": self.site, "device": self.device, "view": self.view}
        values = {name: [value] for name, value in named.items() if value}
        if self.operator:
            values["operator"] = people.spellings_of(tx, self.operator)
        return values

    def conditions(self, tx: Transaction, table: sa.Table) -> list[sa.ColumnElement[bool]]:
        """Of the dimensions, and not of the days."""
        return [table.c[name].in_(values) for name, values in self.values(tx).items()]
