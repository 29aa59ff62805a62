"""The records of a period, and the lead's sign-off, which shows any later change to them."""

import hashlib
import json
from collections import defaultdict
from datetime import date, datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc_service.quality import actions, figures, listing, people, sample, totals
from mammoqc_service.quality.actions import Action
from mammoqc_service.quality.figures import Figures
from mammoqc_service.quality.listing import CountedStudy
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import sign_offs
from mammoqc_service.quality.totals import Cell, Counts
from mammoqc_service.store.database import Transaction

_WRITTEN = {"id", "kind", "day", "operator", "site", "device", "measure", "text"}


class OperatorSample(BaseModel):
    operator: str
    studies: int = Field(description="All that she took in these days")
    drawn: int
    reviewed: int = Field(description="Those of which every scored image is assessed")
    items: list[CountedStudy] = Field(description=f"Up to {sample.MOST_LISTED} of all operators")


class SignOff(BaseModel):
    id: int
    since: date
    until: date
    site: str | None
    signer: str
    signed_at: datetime
    statement: str
    digest: str
    unchanged: bool | None = Field(
        None, description="Whether the records are as they were. Null for another period or site."
    )


class Records(BaseModel):
    total: Figures
    sample: list[OperatorSample]
    actions: list[Action]
    sign_offs: list[SignOff] = Field(description="Those that overlap these days, the latest first")
    digest: str = Field(description="Of the counts, the operators' names, and the actions' texts")


def of(tx: Transaction, selection: Selection) -> Records:
    cells, taken = totals.by_cell(tx, selection), actions.listed(tx, selection)
    names = people.names(tx)
    digest = _digest(cells, names, taken)
    by_operator = defaultdict[str, Counts](dict)
    for cell, counts in cells.items():
        totals.add(by_operator[names[cell.operator]], counts)
    drawn = listing.counted_studies(tx, sample.drawn(tx, selection), named=True)
    return Records(
        total=figures.figures(None, totals.total_of(by_operator.values())),
        sample=[
            OperatorSample(
                operator=name,
                studies=counts["studies"],
                drawn=counts.get("sampled", 0),
                reviewed=counts.get("reviewed", 0),
                items=[study for study in drawn if study.operator == name],
            )
            for name in sorted(by_operator, key=str.casefold)
            if "studies" in (counts := by_operator[name])
        ],
        actions=taken,
        sign_offs=_sign_offs(tx, selection, digest),
        digest=digest,
    )


def sign(tx: Transaction, selection: Selection, signer: str, statement: str, digest: str) -> None:
    """The same sign-off again is not added, so a request can be repeated."""
    period = {"since": selection.since, "until": selection.until, "site": selection.site}
    row = period | {"signer": signer, "statement": statement, "digest": digest}
    if not tx.scalar(sa.select(sign_offs.c.id).filter_by(**row)):
        tx.run(sa.insert(sign_offs), row | {"signed_at": tx.now})


def _sign_offs(tx: Transaction, selection: Selection, digest: str) -> list[SignOff]:
    query = sa.select(sign_offs).order_by(sign_offs.c.id.desc())
    query = query.where(sign_offs.c.since <= selection.until, sign_offs.c.until >= selection.since)
    if selection.site:
        query = query.where(sa.func.coalesce(sign_offs.c.site, selection.site) == selection.site)
    found = tx.rows(SignOff, query)
    for signed in found:
        if Selection(signed.since, signed.until, site=signed.site) == selection:
            signed.unchanged = signed.digest == digest
    return found


def _digest(cells: dict[Cell, Counts], names: people.Names, taken: list[Action]) -> str:
    """An action's outcome and later rate are left out, as they follow the period."""
    content = [
        [(names[cell.operator], cell, cells[cell]) for cell in sorted(cells)],
        [action.model_dump(mode="json", include=_WRITTEN) for action in taken],
    ]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
