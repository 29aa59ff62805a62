"""The standing verdicts as the label file that `evaluate`, `train` and `compare` read."""

import csv
import io
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from mammoqc.text import spreadsheet_text
from mammoqc_service.review.tables import LATEST, cases, notes, verdicts
from mammoqc_service.store import audit
from mammoqc_service.store.audit import Actor
from mammoqc_service.store.database import Database
from mammoqc_service.store.rows import FACTS
from mammoqc_service.store.schema import images

STEP = 1000  # rows in one transaction


def export(database: Database, actor: Actor) -> str:
    query = _query(with_notes="review" in actor.scopes)
    file, last = io.StringIO(), 0
    writer = csv.writer(file)
    writer.writerow(query.selected_columns.keys()[1:])
    while True:
        with database.read() as tx:
            rows = tx.run(query.where(cases.c.image > last)).all()
        if not rows:
            return file.getvalue()
        with database.write() as tx:
            audit.record(tx, actor, "export", [row.id for row in rows])
        writer.writerows(_cells(row[1:]) for row in rows)
        last = rows[-1].seq


def _query(*, with_notes: bool) -> sa.Select[Any]:
    # Such a UID would label both images, so the fingerprint names the one that is meant.
    # A copy that was cut short, and then sent again whole, is no such image.
    other = images.alias()
    ambiguous = sa.exists().where(
        other.c.sop_instance_uid == images.c.sop_instance_uid,
        other.c.study_instance_uid.is_not_distinct_from(images.c.study_instance_uid),
        other.c.seq != images.c.seq,
        sa.func.coalesce(other.c.same_as, 0) == 0,
        other.c.status != "failed",
    )
    unnamed = ambiguous | images.c.sop_instance_uid.is_(None)
    own_note = sa.select(notes.c.text).filter_by(image=cases.c.image, author=verdicts.c.reviewer)
    note = sa.func.coalesce(own_note.scalar_subquery(), verdicts.c.note)
    return (
        sa.select(
            images.c.seq,
            sa.case((~ambiguous, images.c.sop_instance_uid)).label("sop_instance_uid"),
            *verdicts.c["label", "category", "picked_by"],
            images.c.id,
            *(images.c[name] for name in FACTS if name != "sop_instance_uid"),
            *images.c["score", "model"],
            *verdicts.c["reviewer", "reviewed_at"],
            (note if with_notes else sa.null()).label("note"),
            sa.case((unnamed, images.c.identity)).label("fingerprint"),
        )
        .select_from(cases.join(verdicts, LATEST).join(images, images.c.seq == cases.c.image))
        .where(cases.c.label.is_not(None))
        .order_by(cases.c.image)
        .limit(STEP)
    )


def _cells(values: Sequence[object]) -> list[object]:
    def cell(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat(timespec="seconds")
        return spreadsheet_text(value) if isinstance(value, str) else value

    return [cell(value) for value in values]
