"""The tables of studies and delivery."""

import sqlalchemy as sa

from mammoqc_service.store.schema import Moment, Serial, image_key, index_where_set, metadata

# What intake noted of an image beyond its result. Skipped objects have a row only if a webhook
# is to hear of them, and images stored by 0.1.0 have none.
details = sa.Table(
    "details",
    metadata,
    image_key(),
    sa.Column("accession_number", sa.Text),
    sa.Column("sop_class_uid", sa.Text),
    sa.Column("variant", sa.Text),  # "standard", or a Header flag such as "partial_view"
    sa.Column("audience", sa.JSON(none_as_null=True)),  # for each kind of delivery, who gets it
    # These two only if an archive is in the audience: see `store.patients`.
    sa.Column("patient_key", sa.Text),
    sa.Column("patient", sa.JSON(none_as_null=True)),
)

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    sa.Column("study_instance_uid", sa.Text, nullable=False, unique=True),
    sa.Column("quiet_since", Moment),  # set while it has results that no revision covers
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("completed_at", Moment),
    sa.Column("digest", sa.Text),  # of the results that the revision covers
    index_where_set("quiet_since", "quiet_since"),
    sqlite_autoincrement=True,
)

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
    sa.Column("gist", sa.Text),  # a digest of its findings, so that none is sent twice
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
