"""The tables of studies."""

import sqlalchemy as sa

from mammoqc_service.store.schema import (
    HOLDS_NAMES,
    Moment,
    Serial,
    image_key,
    index_where_set,
    metadata,
)

# What intake noted of an image beyond its result. Skipped objects have a row only if a webhook
# gets them, and images stored by 0.1.0 have none.
details = sa.Table(
    "details",
    metadata,
    image_key(),
    sa.Column("accession_number", sa.Text),
    sa.Column("study_date", sa.Date),
    sa.Column("sop_class_uid", sa.Text),
    sa.Column("variant", sa.Text),  # "standard", or a Header flag such as "partial_view"
    sa.Column("audience", sa.JSON(none_as_null=True)),  # for each kind of delivery, who gets it
    sa.Column("patient_key", sa.Text),  # only if an archive is in the audience
    index_where_set("accession_number", "accession_number", "image"),
)

# Only while an archive may need them: see `delivery.patients`.
patients = sa.Table(
    "patients",
    metadata,
    image_key(),
    sa.Column("patient", sa.JSON, nullable=False),
    sa.Column("reported", sa.Boolean, nullable=False, server_default=sa.false()),  # as flagged
    info=HOLDS_NAMES,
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

# Only the few images about which something was decided have a row.
image_decisions = sa.Table(
    "image_decisions",
    metadata,
    image_key(),
    sa.Column("dismissed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("repeat_reason", sa.Text),
    sa.Column("no_repeat_reason", sa.Text),
    sa.Column("repeat_counted", sa.Boolean, nullable=False, server_default=sa.false()),
)

# Why a view was not taken.
missing_reasons = sa.Table(
    "missing_reasons",
    metadata,
    sa.Column("study", Serial, sa.ForeignKey("studies.seq", ondelete="CASCADE"), primary_key=True),
    sa.Column("view", sa.Text, primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
)
