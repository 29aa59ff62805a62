"""Literal names for the digest of an object's findings, and for the pause after a restore."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.execute("ALTER TABLE outbox RENAME COLUMN gist TO findings_digest")
    op.execute(
        "UPDATE destinations SET lease = 'paused', error = replace(error, ' held ', ' paused ') "
        "WHERE lease = 'held'"
    )
