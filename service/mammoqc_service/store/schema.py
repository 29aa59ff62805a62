"""The shared tables. Each feature declares its own in its `tables` module.

A change to any table needs a migration, and a test compares the two.
"""

from datetime import UTC, datetime

import sqlalchemy as sa

from mammoqc_service.store.dimensions import DIMENSIONS


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
HOLDS_NAMES = {"holds_names": True}  # as a table's `info`: see `store.names`
ORIGINS = ("site", "device")
metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def image_key() -> sa.Column[int]:
    return sa.Column(
        "image", Serial, sa.ForeignKey("images.seq", ondelete="CASCADE"), primary_key=True
    )


def index_where_set(column: str, *columns: str) -> sa.Index:
    where = sa.text(f"{column} IS NOT NULL")
    return sa.Index(None, *columns, sqlite_where=where, postgresql_where=where)


images = sa.Table(
    "images",
    metadata,
    sa.Column("seq", Serial, primary_key=True),  # the order of arrival; never reused
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("identity", sa.Text, nullable=False, unique=True),  # these four: see Fingerprint
    sa.Column("header_digest", sa.Text, nullable=False),
    sa.Column("attributes_digest", sa.Text),
    sa.Column("transfer_syntax", sa.Text),
    sa.Column("decoded_digest", sa.Text),
    # Set once decoding shows this to be a copy of another image.
    sa.Column("same_as", Serial, sa.ForeignKey("images.seq", ondelete="CASCADE")),
    sa.Column("received_at", Moment, nullable=False, index=True),
    sa.Column("corrected_at", Moment),  # when its header last changed
    # Of the rows with one SOP Instance UID, the one that was sent last has the highest.
    sa.Column("arrival", sa.Integer, nullable=False, server_default="0"),
    sa.Column("backfill", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("route", sa.Text, nullable=False),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("spool_key", sa.Text),  # null once the file is given up
    sa.Column("sop_instance_uid", sa.Text, index=True),
    sa.Column("series_instance_uid", sa.Text),
    sa.Column("study_instance_uid", sa.Text, index=True),
    sa.Column("laterality", sa.Text),
    *(sa.Column(name, sa.Text) for name in DIMENSIONS),
    # Copied from the latest result, to filter by.
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    # While it is queued, the failure its header predicts. If scored, why its last rescoring failed.
    sa.Column("reason_code", sa.Text),
    sa.Column("flagged", sa.Boolean),
    sa.Column("score", sa.Double),
    sa.Column("model", sa.Text),
    sa.Column("finished_at", Moment, index=True),
    *(sa.Index(None, column, "seq") for column in ("status", "flagged", *DIMENSIONS)),
    # A pair of filters that matches little must not walk through all that one of them matches.
    *(
        sa.Index(None, origin, other, "seq")
        for origin in ORIGINS
        for other in ("status", "flagged")
    ),
    sa.Index(None, "device", "site", "seq"),
    index_where_set("same_as", "same_as"),
    index_where_set("spool_key", "spool_key"),
    index_where_set("spool_key", "status", "finished_at"),
    sqlite_autoincrement=True,
)

jobs = sa.Table(
    "jobs",
    metadata,
    image_key(),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("queued_at", Moment, nullable=False),
    sa.Column("due_at", Moment, nullable=False),  # when it can be claimed, or its lease ends
    sa.Column("lease", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("alone", sa.Boolean, nullable=False),  # a worker died holding it
    sa.Index(None, "priority", "image"),
)

results = sa.Table(
    "results",
    metadata,
    image_key(),
    sa.Column("revision", sa.Integer, primary_key=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),  # a Result, as JSON
    sa.Column("features", sa.LargeBinary),  # little-endian float32
)

# The categories among the hints of each image's latest result.
categories = sa.Table(
    "categories",
    metadata,
    image_key(),
    sa.Column("category", sa.Text, primary_key=True),
    *(sa.Column(origin, sa.Text) for origin in ORIGINS),  # copied from the image, to filter by
    sa.Index(None, "category", "image"),
    *(sa.Index(None, origin, "category", "image") for origin in ORIGINS),
)

# The radiographer who took the image. See `store.operators`.
operators = sa.Table("operators", metadata, image_key(), sa.Column("name", sa.Text, nullable=False))

# Of the latest scored result. The pictures cover the whole frame, in the stored orientation.
previews = sa.Table(
    "previews",
    metadata,
    image_key(),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False, index=True),
    sa.Column("rows", sa.Integer, nullable=False),  # of the stored image, which boxes refer to
    sa.Column("columns", sa.Integer, nullable=False),
    sa.Column("preview", sa.LargeBinary, nullable=False),  # JPEG
    sa.Column("heat", sa.LargeBinary, nullable=False),  # PNG
    sa.Column("reconstruction", sa.LargeBinary),  # JPEG, at half the size
    sa.Column("turn", sa.JSON(none_as_null=True)),  # see `results.Turn`
    sa.Column("nipple_line", sa.JSON(none_as_null=True)),  # its two ends
)

# Spooled files that no image refers to any more, until their deletion has succeeded.
garbage = sa.Table("garbage", metadata, sa.Column("spool_key", sa.Text, primary_key=True))

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("provider", sa.Text, nullable=False),
    sa.Column("alive_until", Moment, nullable=False),
)

counters = sa.Table(
    "counters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("labels", sa.Text, primary_key=True),  # a JSON array
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("created_at", Moment),  # null if that was before it was recorded
)

# The pairs that have their own labels in the metrics.
devices = sa.Table(
    "devices",
    metadata,
    sa.Column("site", sa.Text, primary_key=True),
    sa.Column("device", sa.Text, primary_key=True),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    sa.Column("at", Moment, nullable=False, index=True),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("address", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("image_id", sa.Text, index=True),  # no foreign key: it outlives an erased image
    sqlite_autoincrement=True,
)

# Every token that an API has started with. See `store.revocations`.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("revoked_at", Moment),
)

properties = sa.Table(
    "properties",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
