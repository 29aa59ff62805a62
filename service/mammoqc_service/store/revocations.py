"""Revoked tokens. They are in the database, so that every API process learns of them as it runs."""

from collections.abc import Iterable

import sqlalchemy as sa

from mammoqc_service.settings.tokens import Token
from mammoqc_service.store import audit
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import tokens


def register(tx: Transaction, known: Iterable[Token]) -> None:
    """Note an API's tokens, so that a command without its settings can revoke one by name."""
    for token in known:
        insert = tx.upsert(tokens).values(digest=token.digest, name=token.name)
        tx.run(insert.on_conflict_do_update(index_elements=["digest"], set_={"name": token.name}))


def revoke(tx: Transaction, name: str, by: Actor) -> bool:
    """Every secret that has had this name so far. False if there is none."""
    when = sa.func.coalesce(tokens.c.revoked_at, sa.literal(tx.now, tokens.c.revoked_at.type))
    if found := tx.run(sa.update(tokens).filter_by(name=name).values(revoked_at=when)).rowcount:
        audit.record(tx, by, "revoke_token")
    return bool(found)


def revoked_digests(tx: Transaction) -> set[str]:
    query = sa.select(tokens.c.digest).where(tokens.c.revoked_at.is_not(None))
    return set(tx.run(query).scalars())
