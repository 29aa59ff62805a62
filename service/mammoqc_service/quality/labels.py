"""The reviewers' answers, as the mark file that `mammoqc evaluate --marks` reads."""

from collections.abc import Iterator

import sqlalchemy as sa

from mammoqc.checks.registry import IMAGE_CHECKS
from mammoqc_service.quality.assessments import Assessment
from mammoqc_service.quality.selection import Selection
from mammoqc_service.quality.tables import assessments, entries, sampled
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images

COLUMNS = (
    *("id", "sop_instance_uid", *IMAGE_CHECKS, "grade", "overruled"),
    *("picked_by", "model", "reviewer", "assessed_at"),
)
_WORDS = {True: "yes", False: "no", None: ""}


class _Row(Assessment):
    id: str
    sop_instance_uid: str | None
    model: str | None
    drawn_by: str | None


def rows(tx: Transaction, selection: Selection) -> Iterator[list[str]]:
    """One for each image with an assessment that stands."""
    query = (
        sa.select(assessments, *images.c["id", "sop_instance_uid", "model"], sampled.c.drawn_by)
        .select_from(assessments.join(images).join(entries).outerjoin(sampled))
        .where(assessments.c.subject == "image", entries.c.subject == "image")
        .where(entries.c.day.between(selection.since, selection.until))
        .where(*selection.conditions(tx, entries))
        .order_by(assessments.c.image, assessments.c.number)
    )
    for row in {row.id: row for row in tx.rows(_Row, query)}.values():
        if answers := row.answers:
            yield [
                row.id,
                row.sop_instance_uid or "",
                *(_WORDS[answers.checks.get(name)] for name in IMAGE_CHECKS),
                answers.grade or "",
                " ".join(row.overruled),
                "random" if row.drawn_by else "search",
                row.model or "",
                row.reviewer,
                row.assessed_at.isoformat(timespec="seconds"),
            ]
