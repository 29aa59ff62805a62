"""Who is who: the spellings of an operator's name, and the sign-ins that are hers.

Counts and records keep each name as it was written. So a merge changes no row, and can be undone.
"""

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc_service.quality.tables import sign_ins, spellings, sums
from mammoqc_service.store.database import Transaction


class Operator(BaseModel):
    name: str
    spellings: list[str] = Field(description="The other names that count as this one")
    sign_ins: list[str] = Field(description="Those that see her figures with the scope `own`")


class Names(dict[str, str]):
    """From a spelling to the operator's name, which is the spelling itself until it is merged."""

    def __missing__(self, spelling: str) -> str:
        return spelling


def names(tx: Transaction) -> Names:
    return Names({row.spelling: row.operator for row in tx.run(sa.select(spellings))})


def spellings_of(tx: Transaction, spelling: str) -> list[str]:
    """All spellings of the operator who has this one."""
    known = names(tx)
    name = known[spelling]
    return [name, *(other for other, operator in known.items() if operator == name)]


def everybody(tx: Transaction) -> list[Operator]:
    known, linked = names(tx), tx.run(sa.select(sign_ins).order_by(sign_ins.c.sign_in)).all()
    seen = tx.run(
        sa.select(sums.c.operator).filter_by(span="year", level="people").distinct()
    ).scalars()
    written = {*seen, *known, *(row.operator for row in linked)}
    return [
        Operator(
            name=name,
            spellings=sorted(other for other, operator in known.items() if operator == name),
            sign_ins=[row.sign_in for row in linked if known[row.operator] == name],
        )
        for name in sorted({known[spelling] for spelling in written}, key=str.casefold)
    ]


def merge(tx: Transaction, spelling: str, operator: str) -> None:
    """Count a spelling, and all that were merged into it, as this operator."""
    name = names(tx)[operator]
    if name == spelling:  # one of her other spellings becomes her name
        separate(tx, name := operator)
    separate(tx, spelling)
    if name != spelling:
        tx.run(sa.update(spellings).filter_by(operator=spelling).values(operator=name))
        tx.run(sa.insert(spellings), {"spelling": spelling, "operator": name})


def separate(tx: Transaction, spelling: str) -> None:
    tx.run(sa.delete(spellings).filter_by(spelling=spelling))


def link(tx: Transaction, sign_in: str, operator: str | None) -> None:
    tx.run(sa.delete(sign_ins).filter_by(sign_in=sign_in))
    if operator:
        tx.run(sa.insert(sign_ins), {"sign_in": sign_in, "operator": operator})


def linked_to(tx: Transaction, sign_in: str) -> str | None:
    operator = tx.scalar(sa.select(sign_ins.c.operator).filter_by(sign_in=sign_in))
    return names(tx)[operator] if operator else None
