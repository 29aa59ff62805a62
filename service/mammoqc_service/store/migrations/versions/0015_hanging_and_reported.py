"""How a preview hangs, its nipple line, and which patients' details wait for a dismissal."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    for name in ("turn", "nipple_line"):
        op.add_column("previews", sa.Column(name, sa.JSON(none_as_null=True)))
    op.add_column(
        "patients", sa.Column("reported", sa.Boolean(), nullable=False, server_default=sa.false())
    )
