"""What people decide about a study, and what each room page shows."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create(
        "image_decisions",
        _switch("dismissed"),
        sa.Column("repeat_reason", sa.Text()),
        sa.Column("no_repeat_reason", sa.Text()),
        _switch("repeat_counted"),
    )
    op.execute(
        "INSERT INTO image_decisions (image, dismissed) "
        "SELECT image, true FROM cases WHERE label = 'inlier'"
    )
    op.create_table(
        "missing_reasons",
        sa.Column("study", Serial, nullable=False),
        sa.Column("view", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("study", "view", name="pk_missing_reasons"),
        sa.ForeignKeyConstraint(
            ["study"], ["studies.seq"], name="fk_missing_reasons_study", ondelete="CASCADE"
        ),
    )
    _create(
        "room_images",
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("taken_at", sa.DateTime(timezone=True)),
        _switch("cleared"),
    )
    for columns in (["device", "image"], ["device", "site", "image"]):
        op.create_index(f"ix_room_images_{'_'.join(columns)}", "room_images", columns)


def _create(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("image", Serial, nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("image", name=f"pk_{name}"),
        sa.ForeignKeyConstraint(
            ["image"], ["images.seq"], name=f"fk_{name}_image", ondelete="CASCADE"
        ),
    )


def _switch(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
