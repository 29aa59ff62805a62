"""Indexes for a site or a device together with any other filter of the list of results."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_index("ix_images_device_site_seq", "images", ["device", "site", "seq"])
    for origin in ("site", "device"):
        for other in ("status", "flagged"):
            op.create_index(f"ix_images_{origin}_{other}_seq", "images", [origin, other, "seq"])
        op.add_column("categories", sa.Column(origin, sa.Text()))
        op.execute(
            f"UPDATE categories SET {origin} = (SELECT {origin} FROM images WHERE seq = image)"
        )
        columns = [origin, "category", "image"]
        op.create_index(f"ix_categories_{origin}_category_image", "categories", columns)
    if op.get_bind().dialect.name == "postgresql":
        # It would take a device to be at every site, and walk the table in hope of a full page.
        op.execute("CREATE STATISTICS st_images_origin (mcv) ON site, device FROM images")
        op.execute("ANALYZE images, categories")
