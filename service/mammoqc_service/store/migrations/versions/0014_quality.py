"""The quality programme's counts and records. Stored images are counted once a role starts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Moment = sa.DateTime(timezone=True)
Json = sa.JSON(none_as_null=True)
CELL = ("operator", "site", "device", "view")


def upgrade() -> None:
    _counts()
    _records()
    op.execute(
        "INSERT INTO uncounted_images SELECT seq FROM images WHERE study_instance_uid IS NOT NULL"
    )


def _counts() -> None:
    _create("uncounted_images", ["image"], image=Serial)
    cell = dict.fromkeys(CELL, sa.Text)
    _create(
        "quality_entries",
        ["image", "subject"],
        {"sampled": sa.Boolean},
        image=Serial,
        subject=sa.Text,
        day=sa.Date,
        **cell,
        counts=sa.Text,
    )
    for first in ([], ["operator"], ["site"], ["device"]):
        columns = ["subject", *first, "day", "image"]
        op.create_index(f"ix_quality_entries_{'_'.join(columns)}", "quality_entries", columns)
    drawn = sa.text("sampled IS NOT NULL")
    op.create_index(
        "ix_quality_entries_day",
        "quality_entries",
        ["day"],
        sqlite_where=drawn,
        postgresql_where=drawn,
    )
    keys = ["span", "level", "first", *CELL]
    _create(
        "quality_sums", keys, span=sa.Text, level=sa.Text, first=sa.Date, **cell, counts=sa.Text
    )


def _records() -> None:
    _create("operator_spellings", ["spelling"], spelling=sa.Text, operator=sa.Text)
    _create("operator_sign_ins", ["sign_in"], sign_in=sa.Text, operator=sa.Text)
    _create("sampled_images", ["image"], image=Serial, drawn_at=Moment, drawn_by=sa.Text)
    _create(
        "assessments",
        ["image", "subject", "number"],
        {"answers": Json, "note": sa.Text},
        image=Serial,
        subject=sa.Text,
        number=sa.Integer,
        reviewer=sa.Text,
        assessed_at=Moment,
        shown=Json,
        grade_given=sa.Boolean,
    )
    texts = ("operator", "site", "device", "measure", "outcome", "closed_by")
    _create(
        "quality_actions",
        ["id"],
        {**dict.fromkeys(texts, sa.Text), "acknowledged_at": Moment, "closed_at": Moment},
        id=Serial,
        **dict.fromkeys(["kind", "text", "author"], sa.Text),
        day=sa.Date,
        recorded_at=Moment,
    )
    op.create_index("ix_quality_actions_day", "quality_actions", ["day"])
    _create(
        "sign_offs",
        ["id"],
        {"site": sa.Text},
        id=Serial,
        since=sa.Date,
        until=sa.Date,
        **dict.fromkeys(["signer", "statement", "digest"], sa.Text),
        signed_at=Moment,
    )


def _create(
    table: str, keys: list[str], optional: dict[str, Any] | None = None, /, **required: Any
) -> None:
    image = sa.ForeignKeyConstraint(
        ["image"], ["images.seq"], name=f"fk_{table}_image", ondelete="CASCADE"
    )
    op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False) for name, kind in required.items()),
        *(sa.Column(name, kind) for name, kind in (optional or {}).items()),
        sa.PrimaryKeyConstraint(*keys, name=f"pk_{table}"),
        *([image] if "image" in keys else []),
        sqlite_autoincrement=keys == ["id"],
    )
