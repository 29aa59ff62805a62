"""What tells a corrected copy from a duplicate, and a backfill from a live image."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_BULK = 30


def upgrade() -> None:
    op.add_column("images", sa.Column("attributes_digest", sa.Text()))
    op.add_column("images", sa.Column("arrival", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("images", sa.Column("corrected_at", sa.DateTime(timezone=True)))
    op.add_column("images", _backfill())
    # Of the earlier backfills, only the images that still wait can be told.
    waiting = f"SELECT image FROM jobs WHERE priority = {_BULK}"
    op.execute(f"UPDATE images SET backfill = true WHERE revision = 0 AND seq IN ({waiting})")

    texts = ("site", "device", "pool", "hint", "label")
    op.execute("CREATE TABLE old_counts AS SELECT * FROM daily_counts")
    op.drop_table("daily_counts")
    op.create_table(
        "daily_counts",
        sa.Column("day", sa.Integer(), nullable=False),
        _backfill(),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("images", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("day", "backfill", *texts, name="pk_daily_counts"),
        sqlite_with_rowid=False,
    )
    columns = ", ".join(["day", *texts, "images"])
    op.execute(f"INSERT INTO daily_counts ({columns}) SELECT {columns} FROM old_counts")
    op.drop_table("old_counts")


def _backfill() -> sa.Column[bool]:
    return sa.Column("backfill", sa.Boolean(), nullable=False, server_default=sa.false())
