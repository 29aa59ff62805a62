"""Notes, undone verdicts, claims, revoked tokens, and finding a study by its accession number."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("undone_at", Moment))
    op.create_table(
        "notes",
        *_of_image("notes"),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("written_at", Moment, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("image", "author", name="pk_notes"),
    )
    op.create_table(
        "claims",
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("tab", sa.Text(), nullable=False),
        *_of_image("claims"),
        sa.Column("renewed_at", Moment, nullable=False),
        sa.PrimaryKeyConstraint("reviewer", "tab", name="pk_claims"),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revoked_at", Moment),
        sa.PrimaryKeyConstraint("digest", name="pk_tokens"),
    )
    op.add_column("details", sa.Column("study_date", sa.Date()))
    named = sa.text("accession_number IS NOT NULL")
    op.create_index(
        "ix_details_accession_number_image",
        "details",
        ["accession_number", "image"],
        sqlite_where=named,
        postgresql_where=named,
    )


def _of_image(table: str) -> tuple[sa.Column[int], sa.ForeignKeyConstraint]:
    return (
        sa.Column("image", Serial, nullable=False),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name=f"fk_{table}_image", ondelete="CASCADE"
        ),
    )
