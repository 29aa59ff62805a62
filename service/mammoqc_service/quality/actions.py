"""Feedback and corrective actions, each with its measure's rate before and after."""

from datetime import date, datetime
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, StringConstraints, field_validator

from mammoqc_service.quality import measures, people, periods, totals
from mammoqc_service.quality.intervals import Rate
from mammoqc_service.quality.selection import Day, Name, Selection
from mammoqc_service.quality.tables import actions
from mammoqc_service.store.database import Transaction

WINDOW_DAYS = 90
MOST_LISTED = 1000
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$"),
]


class NewAction(BaseModel):
    kind: Literal["feedback", "corrective_action"]
    day: Day | None = Field(None, description="When it was given or taken. Without one, today.")
    operator: Name | None = None
    site: Name | None = None
    device: Name | None = None
    measure: str | None = Field(None, description="The key of the rate that it is meant to change")
    text: Text

    @field_validator("measure")
    @classmethod
    def _known(cls, key: str | None) -> str | None:
        if key is not None and key not in measures.DENOMINATORS:
            raise ValueError("no rate has this key")
        return key


class Action(BaseModel):
    id: int
    kind: str
    day: date
    operator: str | None
    site: str | None
    device: str | None
    measure: str | None
    text: str
    author: str
    recorded_at: datetime
    acknowledged_at: datetime | None = Field(description="When the radiographer said she read it")
    outcome: str | None
    closed_by: str | None
    closed_at: datetime | None
    before: Rate | None = Field(None, description=f"In the {WINDOW_DAYS} days before its day")
    after: Rate | None = Field(None, description=f"In the {WINDOW_DAYS} days after its day")


def add(tx: Transaction, new: NewAction, author: str) -> int:
    """The same record again is not added, so a request can be repeated."""
    row = new.model_dump() | {"day": new.day or tx.now.date(), "author": author}
    known = tx.scalar(sa.select(actions.c.id).filter_by(**row))
    insert = sa.insert(actions).values(recorded_at=tx.now, **row).returning(actions.c.id)
    return int(known or tx.scalar(insert))


def close(tx: Transaction, id: int, outcome: str, closed_by: str) -> None:
    """Only once: a record is never changed."""
    still_open = sa.update(actions).filter_by(id=id, closed_at=None)
    tx.run(still_open.values(outcome=outcome, closed_by=closed_by, closed_at=tx.now))


def acknowledge(tx: Transaction, id: int) -> None:
    tx.run(sa.update(actions).filter_by(id=id, acknowledged_at=None).values(acknowledged_at=tx.now))


def get(tx: Transaction, id: int) -> Action | None:
    return next(iter(_present(tx, sa.select(actions).filter_by(id=id))), None)


def listed(tx: Transaction, selection: Selection) -> list[Action]:
    """The latest first. One that names no site or device belongs to every site and device."""
    query = sa.select(actions).where(actions.c.day.between(selection.since, selection.until))
    for name, values in selection.values(tx).items():
        named = actions.c[name].in_(values)
        query = query.where(named if name == "operator" else named | actions.c[name].is_(None))
    latest_first = query.order_by(actions.c.day.desc(), actions.c.id.desc())
    return _present(tx, latest_first.limit(MOST_LISTED))


def _present(tx: Transaction, query: sa.Executable) -> list[Action]:
    names, found = people.names(tx), tx.rows(Action, query)
    for action in found:
        action.operator = action.operator and names[action.operator]
        action.before = _rate(tx, action, -WINDOW_DAYS, -1)
        action.after = _rate(tx, action, 1, WINDOW_DAYS)
    return found


def _rate(tx: Transaction, action: Action, first: int, last: int) -> Rate | None:
    if not (action.measure and (of := measures.DENOMINATORS.get(action.measure))):
        return None
    since, until = (action.day + days * periods.DAY for days in (first, last))
    selection = Selection(since, until, action.operator, action.site, action.device)
    count, size = totals.total(tx, selection, action.measure, of)
    return Rate.from_counts(count, size) if size else None
