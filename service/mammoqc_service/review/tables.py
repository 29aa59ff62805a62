"""The tables of reviews. `ledger` keeps the first two in step with results and verdicts."""

import sqlalchemy as sa

from mammoqc_service.store.dimensions import COUNTED_DIMENSIONS
from mammoqc_service.store.schema import Moment, Serial, image_key, metadata

_OPEN = sa.text("label IS NULL")

# The few images that wait for a verdict or have had one.
cases = sa.Table(
    "cases",
    metadata,
    image_key(),
    sa.Column("pool", sa.Text, nullable=False),
    sa.Column("hint", sa.Text, nullable=False),  # a flag's first category, or else empty
    # Copied from the latest verdict that was not undone.
    sa.Column("verdict", sa.Integer, nullable=False),  # its number; 0 until the first
    sa.Column("label", sa.Text),
    sa.Column("category", sa.Text),
    sa.Index(None, "pool", "image"),
    sa.Index("ix_cases_open", "pool", "image", sqlite_where=_OPEN, postgresql_where=_OPEN),
)

# Every scored image counts in exactly one row, so that the overview never reads the images.
daily_counts = sa.Table(
    "daily_counts",
    metadata,
    sa.Column("day", sa.Integer, primary_key=True),  # of arrival, in UTC days since 1970
    sa.Column("backfill", sa.Boolean, primary_key=True, server_default=sa.false()),
    *(sa.Column(name, sa.Text, primary_key=True) for name in COUNTED_DIMENSIONS),
    sa.Column("pool", sa.Text, primary_key=True),
    sa.Column("hint", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),  # empty without a verdict
    sa.Column("images", sa.Integer, nullable=False),
    sqlite_with_rowid=False,
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    image_key(),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("reviewed_at", Moment, nullable=False),
    sa.Column("reviewer", sa.Text, nullable=False),
    sa.Column("label", sa.Text),  # null withdraws the verdict before it
    sa.Column("category", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("undone_at", Moment),
    # As things stood when it was given.
    sa.Column("picked_by", sa.Text, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # of the result
)

notes = sa.Table(
    "notes",
    metadata,
    image_key(),
    sa.Column("author", sa.Text, primary_key=True),
    sa.Column("written_at", Moment, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
)

claims = sa.Table(
    "claims",
    metadata,
    sa.Column("reviewer", sa.Text, primary_key=True),
    sa.Column("tab", sa.Text, primary_key=True),
    sa.Column("image", Serial, sa.ForeignKey("images.seq", ondelete="CASCADE"), nullable=False),
    sa.Column("renewed_at", Moment, nullable=False),
)

LATEST = (verdicts.c.image == cases.c.image) & (verdicts.c.number == cases.c.verdict)
