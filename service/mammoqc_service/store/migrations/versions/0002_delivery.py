"""Images' details, studies, the outbox and its destinations."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "details",
        sa.Column("image", Serial, nullable=False),
        sa.Column("accession_number", sa.Text()),
        sa.Column("sop_class_uid", sa.Text()),
        sa.Column("variant", sa.Text()),
        sa.Column("audience", sa.JSON()),
        sa.Column("patient_key", sa.Text()),
        sa.Column("patient", sa.JSON()),
        sa.PrimaryKeyConstraint("image", name="pk_details"),
        _belongs_to("details", "image", "images"),
    )
    op.create_table(
        "studies",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("study_instance_uid", sa.Text(), nullable=False),
        sa.Column("quiet_since", Moment),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("completed_at", Moment),
        sa.Column("digest", sa.Text()),
        sa.PrimaryKeyConstraint("seq", name="pk_studies"),
        sa.UniqueConstraint("study_instance_uid", name="uq_studies_study_instance_uid"),
        sqlite_autoincrement=True,
    )
    _index("studies", "quiet_since", where="quiet_since IS NOT NULL")
    op.create_table(
        "outbox",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("study", Serial),
        sa.Column("image", Serial),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("gist", sa.Text()),
        sa.Column("series_instance_uid", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("due_at", Moment),
        sa.Column("finished_at", Moment),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("payload", sa.Text()),
        sa.PrimaryKeyConstraint("seq", name="pk_outbox"),
        _belongs_to("outbox", "study", "studies"),
        _belongs_to("outbox", "image", "images"),
        sqlite_autoincrement=True,
    )
    _index("outbox", "topic")
    _index("outbox", "state", "seq")
    _index("outbox", "destination", "seq")
    _index("outbox", "destination", "due_at", "seq", where="due_at IS NOT NULL")
    _index("outbox", "study", where="study IS NOT NULL")
    _index("outbox", "image", where="image IS NOT NULL")
    _index("outbox", "finished_at", where="series_instance_uid IS NULL")
    op.create_table(
        "destinations",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("lease", sa.Text()),
        sa.Column("due_at", Moment, nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("delivered_at", Moment),
        sa.PrimaryKeyConstraint("name", name="pk_destinations"),
    )


def _belongs_to(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_{column}"
    return sa.ForeignKeyConstraint([column], [f"{parent}.seq"], name=name, ondelete="CASCADE")


def _index(table: str, *columns: str, where: str | None = None) -> None:
    only = sa.text(where) if where else None
    name = "_".join(["ix", table, *columns])
    op.create_index(name, table, list(columns), sqlite_where=only, postgresql_where=only)
