"""Operators' names, and each device's sharpness and defects."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create("operators", [], name=sa.Text)
    _create("sharpness", [], device=sa.Text, motion_log_odds=sa.Double, fine_detail_db=sa.Double)
    op.create_index("ix_sharpness_device_image", "sharpness", ["device", "image"])
    texts = dict.fromkeys(["kind", "place", "site_label", "device_label"], sa.Text)
    _create("defects", ["kind", "place"], **texts, seen_at=sa.DateTime(timezone=True))
    op.create_index("ix_defects_seen_at", "defects", ["seen_at"])


def _create(table: str, keys: list[str], **types: Any) -> None:
    op.create_table(
        table,
        sa.Column("image", Serial, nullable=False),
        *(sa.Column(name, kind, nullable=False) for name, kind in types.items()),
        sa.PrimaryKeyConstraint("image", *keys, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name=f"fk_{table}_image", ondelete="CASCADE"
        ),
    )
