"""The CVAE's reconstruction, beside the preview."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("previews", sa.Column("reconstruction", sa.LargeBinary()))
