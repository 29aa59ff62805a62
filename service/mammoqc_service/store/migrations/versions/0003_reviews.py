"""Verdicts, and the worklist and counts of the images that are here already."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

FIRST_HINT = {
    "sqlite": "json_extract(body, '$.hints[0].category')",
    "postgresql": "CAST(body AS json) #>> '{hints,0,category}'",
}
DAY = {
    "sqlite": "CAST(julianday(substr(received_at, 1, 10)) - julianday('1970-01-01') AS INTEGER)",
    "postgresql": "CAST(received_at AT TIME ZONE 'UTC' AS date) - DATE '1970-01-01'",
}


def upgrade() -> None:
    op.create_table(
        "cases",
        *_of_image("cases"),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("category", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("image", name="pk_cases"),
    )
    op.create_index("ix_cases_pool_image", "cases", ["pool", "image"])
    waits = sa.text("label IS NULL")
    op.create_index(
        "ix_cases_open", "cases", ["pool", "image"], sqlite_where=waits, postgresql_where=waits
    )
    texts = ("site", "device", "pool", "hint", "label")
    op.create_table(
        "daily_counts",
        sa.Column("day", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.Column("images", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("day", *texts, name="pk_daily_counts"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "verdicts",
        *_of_image("verdicts"),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("reviewed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("category", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("picked_by", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("image", "number", name="pk_verdicts"),
    )

    dialect = op.get_bind().dialect.name
    op.execute(f"""
        INSERT INTO cases (image, pool, hint, verdict)
        SELECT seq, 'flagged', COALESCE({FIRST_HINT[dialect]}, 'other'), 0
        FROM images JOIN results ON image = seq AND results.revision = images.revision
        WHERE flagged = TRUE
    """)
    op.execute(f"""
        INSERT INTO daily_counts (day, site, device, pool, hint, label, images)
        SELECT {DAY[dialect]},
            COALESCE(NULLIF(site, ''), 'unknown'), COALESCE(NULLIF(device, ''), 'unknown'),
            COALESCE(pool, 'passed'), COALESCE(hint, ''), '', COUNT(*)
        FROM images LEFT JOIN cases ON image = seq
        WHERE flagged IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5
    """)


def _of_image(table: str) -> tuple[sa.Column[int], sa.ForeignKeyConstraint]:
    return (
        sa.Column("image", Serial, nullable=False),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name=f"fk_{table}_image", ondelete="CASCADE"
        ),
    )
