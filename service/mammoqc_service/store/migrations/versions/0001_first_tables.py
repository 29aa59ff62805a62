"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("at", Moment, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("image_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("seq", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_at", "audit", ["at"])
    op.create_index("ix_audit_image_id", "audit", ["image_id"])
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", "labels", name="pk_counters"),
    )
    op.create_table(
        "devices",
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("site", "device", name="pk_devices"),
    )
    op.create_table(
        "garbage",
        sa.Column("spool_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("spool_key", name="pk_garbage"),
    )
    op.create_table(
        "images",
        sa.Column("seq", Serial, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("header_digest", sa.Text(), nullable=False),
        sa.Column("transfer_syntax", sa.Text(), nullable=True),
        sa.Column("decoded_digest", sa.Text(), nullable=True),
        sa.Column("same_as", Serial, nullable=True),
        sa.Column("received_at", Moment, nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("spool_key", sa.Text(), nullable=True),
        sa.Column("sop_instance_uid", sa.Text(), nullable=True),
        sa.Column("series_instance_uid", sa.Text(), nullable=True),
        sa.Column("study_instance_uid", sa.Text(), nullable=True),
        sa.Column("site", sa.Text(), nullable=True),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("laterality", sa.Text(), nullable=True),
        sa.Column("view", sa.Text(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason_code", sa.Text(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("finished_at", Moment, nullable=True),
        sa.ForeignKeyConstraint(
            ["same_as"], ["images.seq"], name="fk_images_same_as", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("seq", name="pk_images"),
        sa.UniqueConstraint("id", name="uq_images_id"),
        sa.UniqueConstraint("identity", name="uq_images_identity"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_images_device_seq", "images", ["device", "seq"])
    op.create_index("ix_images_finished_at", "images", ["finished_at"])
    op.create_index("ix_images_flagged_seq", "images", ["flagged", "seq"])
    op.create_index("ix_images_received_at", "images", ["received_at"])
    op.create_index(
        "ix_images_same_as",
        "images",
        ["same_as"],
        sqlite_where=sa.text("same_as IS NOT NULL"),
        postgresql_where=sa.text("same_as IS NOT NULL"),
    )
    op.create_index("ix_images_site_seq", "images", ["site", "seq"])
    op.create_index("ix_images_sop_instance_uid", "images", ["sop_instance_uid"])
    op.create_index(
        "ix_images_spool_key",
        "images",
        ["spool_key"],
        sqlite_where=sa.text("spool_key IS NOT NULL"),
        postgresql_where=sa.text("spool_key IS NOT NULL"),
    )
    op.create_index(
        "ix_images_status_finished_at",
        "images",
        ["status", "finished_at"],
        sqlite_where=sa.text("spool_key IS NOT NULL"),
        postgresql_where=sa.text("spool_key IS NOT NULL"),
    )
    op.create_index("ix_images_status_seq", "images", ["status", "seq"])
    op.create_index("ix_images_study_instance_uid", "images", ["study_instance_uid"])
    op.create_table(
        "properties",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_properties"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("alive_until", Moment, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "categories",
        sa.Column("image", Serial, nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name="fk_categories_image", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image", "category", name="pk_categories"),
    )
    op.create_index("ix_categories_category_image", "categories", ["category", "image"])
    op.create_table(
        "jobs",
        sa.Column("image", Serial, nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("queued_at", Moment, nullable=False),
        sa.Column("due_at", Moment, nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("alone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name="fk_jobs_image", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image", name="pk_jobs"),
    )
    op.create_index("ix_jobs_priority_image", "jobs", ["priority", "image"])
    op.create_table(
        "previews",
        sa.Column("image", Serial, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("columns", sa.Integer(), nullable=False),
        sa.Column("preview", sa.LargeBinary(), nullable=False),
        sa.Column("heat", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name="fk_previews_image", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image", name="pk_previews"),
    )
    op.create_index("ix_previews_created_at", "previews", ["created_at"])
    op.create_table(
        "results",
        sa.Column("image", Serial, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name="fk_results_image", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("image", "revision", name="pk_results"),
    )
