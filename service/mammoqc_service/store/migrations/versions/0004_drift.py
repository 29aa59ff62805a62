"""Drift, and the time at which each counter began."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Moment = sa.DateTime(timezone=True)
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("counters", sa.Column("created_at", Moment))
    op.create_table(
        "calibrations",
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("flag_share", sa.Double, nullable=False),
        sa.Column("devices", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("model", name="pk_calibrations"),
    )
    watched = op.create_table(
        "watched",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("device", sa.Text),
        sa.Column("site", sa.Text),
        sa.Column("site_label", sa.Text, nullable=False),
        sa.Column("first_seen", Moment),
        sa.Column("last_seen", Moment),
        sa.Column("accepted_at", Moment),
        sa.Column("days", sa.Text, nullable=False),
        sa.Column("finding", sa.Text, nullable=False),
        sa.Column("baseline", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_watched"),
    )
    op.create_table(
        "drift_samples",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("image", Serial, nullable=False),
        sa.Column("watched", sa.Text),
        sa.Column("study", Serial),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("levels", sa.LargeBinary, nullable=False),
        sa.Column("features", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("seq", name="pk_drift_samples"),
        sa.UniqueConstraint("image", name="uq_drift_samples_image"),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name="fk_drift_samples_image", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["watched"], ["watched.id"], name="fk_drift_samples_watched", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_drift_samples_watched_seq", "drift_samples", ["watched", "seq"])
    op.bulk_insert(watched, _devices_in_use())


def _devices_in_use() -> list[dict[str, str | None]]:
    """Those of which an image has been scored, so that the upgrade does not call them new."""
    counters = sa.table("counters", sa.column("name"), sa.column("labels"))
    scored = op.get_bind().scalars(sa.select(counters.c.labels).filter_by(name="score"))
    found = {}
    for label, device in sorted({tuple(json.loads(labels)[:2]) for labels in scored}):
        site, device = (None if name == "unknown" else name for name in (label, device))
        key = f"device:{device}" if device else f"site:{site or ''}"
        id = hashlib.sha256(key.encode()).hexdigest()[:16]
        if (site, device) != ("other", "other"):
            found[id] = {"id": id, "device": device, "site": site, "site_label": label}
    return [row | {"days": "[]", "finding": "{}", "baseline": "{}"} for row in found.values()]
