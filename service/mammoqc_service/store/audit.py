"""Who read or changed what. An entry names an image by the service's id alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import audit

Action = Literal[
    "submit",
    "read",
    "list",
    "view",
    "review",
    "assess",
    "draw_sample",
    "record_action",
    "sign_off",
    "change_operator",
    "give_reason",
    "export",
    "rescore",
    "erase",
    "read_audit",
    "deliver",
    "retry_delivery",
    "cancel_delivery",
    "accept_device",
    "forget_device",
    "revoke_token",
    "denied",
]


@dataclass(frozen=True)
class Actor:
    name: str  # token:NAME, user:NAME or ae:TITLE
    address: str | None = None
    scopes: frozenset[str] = frozenset()


class AuditEntry(BaseModel):
    seq: int
    at: datetime
    actor: str = Field(description="token:NAME, user:NAME from a proxy, or ae:TITLE for DICOM")
    address: str | None
    action: Action
    image_id: str | None


def record(tx: Transaction, actor: Actor, action: Action, ids: Sequence[str] = ()) -> None:
    entry = {"at": tx.now, "actor": actor.name, "address": actor.address, "action": action}
    tx.run(sa.insert(audit), [{**entry, "image_id": id} for id in ids] or entry)


def entries(
    tx: Transaction, image_id: str | None, before: int | None, limit: int
) -> list[AuditEntry]:
    query = sa.select(audit).order_by(audit.c.seq.desc()).limit(limit)
    if image_id is not None:
        query = query.where(audit.c.image_id == image_id)
    if before is not None:
        query = query.where(audit.c.seq < before)
    return [AuditEntry(**row) for row in tx.run(query).mappings()]


def images_of(tx: Transaction, action: Action) -> set[str]:
    """This reads the whole log."""
    query = sa.select(audit.c.image_id).where(audit.c.action == action)
    return set(tx.run(query.where(audit.c.image_id.is_not(None))).scalars())
