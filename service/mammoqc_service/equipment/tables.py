"""The tables of equipment."""

import sqlalchemy as sa

from mammoqc_service.store.schema import Moment, image_key, metadata

sharpness = sa.Table(
    "sharpness",
    metadata,
    image_key(),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("motion_log_odds", sa.Double, nullable=False),
    sa.Column("fine_detail_db", sa.Double, nullable=False),
    sa.Index(None, "device", "image"),
)

defects = sa.Table(
    "defects",
    metadata,
    image_key(),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("place", sa.Text, primary_key=True),  # on the detector
    sa.Column("site_label", sa.Text, nullable=False),
    sa.Column("device_label", sa.Text, nullable=False),
    sa.Column("seen_at", Moment, nullable=False, index=True),
)
