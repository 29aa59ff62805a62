"""The table of the room page."""

import sqlalchemy as sa

from mammoqc_service.store.schema import ORIGINS, Moment, image_key, metadata

# The images that put their study on their device's room page. A device's last row is its current.
room_images = sa.Table(
    "room_images",
    metadata,
    image_key(),
    *(sa.Column(origin, sa.Text, nullable=False) for origin in ORIGINS),
    sa.Column("taken_at", Moment),  # by the device's clock, as if that were in UTC
    sa.Column("cleared", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "device", "image"),
    sa.Index(None, "device", "site", "image"),
)
