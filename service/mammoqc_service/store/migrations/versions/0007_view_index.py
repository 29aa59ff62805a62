"""An index for the filter by view."""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_index("ix_images_view_seq", "images", ["view", "seq"])
