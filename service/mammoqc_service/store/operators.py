"""The radiographers' names.

A stored result never holds one. So nothing that is built from results, such as a webhook or an
object for the PACS, can pass it on. Only `shown_to` puts it back.
"""

from collections.abc import Sequence
from typing import TypeVar

import sqlalchemy as sa

from mammoqc.result import Result
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images, operators

R = TypeVar("R", bound=Result)


def keep_apart(tx: Transaction, seq: int, result: Result, *, revised: bool) -> Result:
    """Store the name, and give the result without it."""
    if revised and result.status != "failed":
        tx.run(sa.delete(operators).filter_by(image=seq))
    if not (name := result.acquisition and result.acquisition.operator):
        return result
    tx.run(tx.upsert(operators).values(image=seq, name=name).on_conflict_do_nothing())
    return _with_operator(result, None)


def shown_to(tx: Transaction, actor: Actor, results: Sequence[R]) -> list[R]:
    """The results with their operators, if the caller has the scope `review`."""
    ids = {result.id for result in results if result.acquisition}
    if "review" not in actor.scopes or not ids:
        return list(results)
    query = sa.select(images.c.id, operators.c.name).join_from(images, operators)
    names = {row.id: row.name for row in tx.run(query.where(images.c.id.in_(ids)))}
    return [_with_operator(result, names.get(result.id)) for result in results]


def names_of(tx: Transaction, seqs: Sequence[int]) -> dict[int, str]:
    """As the headers spell them."""
    rows = tx.run(sa.select(operators).where(operators.c.image.in_(seqs)))
    return {row.image: row.name for row in rows}


def _with_operator(result: R, name: str | None) -> R:
    acquisition = result.acquisition and result.acquisition.model_copy(update={"operator": name})
    return result.model_copy(update={"acquisition": acquisition})
