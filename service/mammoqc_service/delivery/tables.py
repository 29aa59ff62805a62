"""The tables of delivery."""

import sqlalchemy as sa

from mammoqc_service.store.schema import HOLDS_NAMES, Moment, Serial, index_where_set, metadata

# One row is one DICOM object or one event, for one destination.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    sa.Column("destination", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("uid", sa.Text, nullable=False),  # the SOP Instance UID, or the event's id
    sa.Column("study", Serial, sa.ForeignKey("studies.seq", ondelete="CASCADE")),
    sa.Column("image", Serial, sa.ForeignKey("images.seq", ondelete="CASCADE")),
    sa.Column("revision", sa.Integer, nullable=False),  # the image's in its event, else the study's
    # Rows with one topic and destination go out in order, and each succeeds the one before.
    sa.Column("topic", sa.Text, nullable=False, index=True),
    sa.Column("findings_digest", sa.Text),  # so that no finding is sent twice
    sa.Column("series_instance_uid", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("due_at", Moment),  # null unless it waits
    sa.Column("finished_at", Moment),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", sa.Text),  # of the last attempt
    sa.Column("payload", sa.Text),  # JSON, from which it is made. Null unless it waits.
    sa.Index(None, "state", "seq"),
    sa.Index(None, "destination", "seq"),
    index_where_set("due_at", "destination", "due_at", "seq"),
    index_where_set("study", "study"),
    index_where_set("image", "image"),
    sa.Index(  # finished events, which expire. An object is remembered as long as its study.
        None,
        "finished_at",
        sqlite_where=sa.text("series_instance_uid IS NULL"),
        postgresql_where=sa.text("series_instance_uid IS NULL"),
    ),
    sqlite_autoincrement=True,
)

# The patient's details of each DICOM object that waits. Its payload is stored without them.
outbox_patients = sa.Table(
    "outbox_patients",
    metadata,
    sa.Column("item", Serial, sa.ForeignKey("outbox.seq", ondelete="CASCADE"), primary_key=True),
    sa.Column("patient", sa.JSON, nullable=False),
    info=HOLDS_NAMES,
)

destinations = sa.Table(
    "destinations",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("lease", sa.Text),  # only its holder sends there
    sa.Column("due_at", Moment, nullable=False),  # when the lease or the backoff ends
    sa.Column("failures", sa.Integer, nullable=False),  # in a row
    sa.Column("error", sa.Text),
    sa.Column("delivered_at", Moment),
)
