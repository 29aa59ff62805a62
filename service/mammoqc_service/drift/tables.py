"""The tables of drift."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc_service.store.schema import Moment, Serial, metadata

watched = sa.Table(
    "watched",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("device", sa.Text),
    sa.Column("site", sa.Text),  # where it was last
    sa.Column("site_label", sa.Text, nullable=False),
    sa.Column("first_seen", Moment),  # null if that was before drift was watched
    sa.Column("last_seen", Moment),
    sa.Column("accepted_at", Moment),
    sa.Column("days", sa.Text, nullable=False),  # on which it sent: a JSON array of ordinals
    sa.Column("finding", sa.Text, nullable=False),  # a Finding, as JSON
    sa.Column("baseline", sa.Text, nullable=False),  # a Baseline, as JSON
)

# The images that wait to be looked at, and each device's recent ones.
samples = sa.Table(
    "drift_samples",
    metadata,
    sa.Column("seq", Serial, primary_key=True),  # the order of scoring
    sa.Column(
        "image",
        Serial,
        sa.ForeignKey("images.seq", ondelete="CASCADE"),
        nullable=False,
        unique=True,
    ),
    sa.Column("watched", sa.Text, sa.ForeignKey("watched.id", ondelete="CASCADE")),  # null: waits
    sa.Column("study", Serial),  # shared by the samples that count as one
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("levels", sa.LargeBinary, nullable=False),  # these two: little-endian float32
    sa.Column("features", sa.LargeBinary, nullable=False),  # folded
    sa.Index(None, "watched", "seq"),
    sqlite_autoincrement=True,
)


class DeviceSummary(BaseModel):
    """A row of `watched` without its baseline, which is large."""

    id: str
    device: str | None
    site: str | None
    site_label: str
    first_seen: datetime | None
    last_seen: datetime | None
    accepted_at: datetime | None
    days: str
    finding: str


class DeviceRow(DeviceSummary):
    baseline: str


class SampleRow(BaseModel):
    """A row of `drift_samples`, with the facts of its image."""

    seq: int
    study: int | None
    model: str
    score: float
    levels: bytes
    features: bytes
    site: str | None
    device: str | None
    study_instance_uid: str | None
    received_at: datetime
