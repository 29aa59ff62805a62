"""Patients' details move to two small tables, which can be rewritten after each erasure."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create("patients", "image", "images")
    op.execute("INSERT INTO patients SELECT image, patient FROM details WHERE patient IS NOT NULL")
    op.execute("ALTER TABLE details DROP COLUMN patient")

    outbox_patients, connection = _create("outbox_patients", "item", "outbox"), op.get_bind()
    outbox = sa.table("outbox", *map(sa.column, ["seq", "payload", "series_instance_uid"]))
    objects = outbox.c.payload.is_not(None) & outbox.c.series_instance_uid.is_not(None)
    for seq in connection.scalars(sa.select(outbox.c.seq).where(objects)).all():
        this = outbox.c.seq == seq
        payload = json.loads(connection.scalars(sa.select(outbox.c.payload).where(this)).one())
        connection.execute(
            outbox_patients.insert().values(item=seq, patient=payload.pop("patient"))
        )
        connection.execute(outbox.update().where(this).values(payload=json.dumps(payload)))

    if connection.dialect.name == "postgresql":  # these rewrite the files, which still hold names
        op.execute("ALTER TABLE details ALTER COLUMN variant TYPE text USING variant || ''")
        op.execute("ALTER TABLE outbox ALTER COLUMN payload TYPE text USING payload || ''")


def _create(name: str, key: str, parent: str) -> sa.Table:
    return op.create_table(
        name,
        sa.Column(key, Serial, nullable=False),
        sa.Column("patient", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint(key, name=f"pk_{name}"),
        sa.ForeignKeyConstraint(
            [key], [f"{parent}.seq"], name=f"fk_{name}_{key}", ondelete="CASCADE"
        ),
    )
