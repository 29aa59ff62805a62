"""A study's row. A study is open from a result that no revision covers until the next revision."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from mammoqc_service.store import clock
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.schema import images
from mammoqc_service.studies.tables import studies

_OPEN = sa.text(  # plain SQL that both databases take: it runs for every result, and is cached
    "INSERT INTO studies (study_instance_uid, quiet_since, revision) VALUES (:uid, :since, 0) "
    "ON CONFLICT (study_instance_uid) DO UPDATE SET quiet_since = excluded.quiet_since"
).bindparams(sa.bindparam("since", type_=studies.c.quiet_since.type))


class StudyRow(BaseModel):
    seq: int
    study_instance_uid: str
    quiet_since: datetime | None
    revision: int
    completed_at: datetime | None
    digest: str | None


def find(tx: Transaction, uid: str) -> StudyRow | None:
    return tx.row(StudyRow, sa.select(studies).where(studies.c.study_instance_uid == uid))


def quiet(tx: Transaction, cutoff: datetime, limit: int) -> list[StudyRow]:
    """Open studies that have been quiet since `cutoff` or longer, oldest first."""
    query = sa.select(studies).where(studies.c.quiet_since <= cutoff)
    return tx.rows(StudyRow, query.order_by(studies.c.quiet_since).limit(limit))


def still_quiet(tx: Transaction, found: Collection[StudyRow], cutoff: datetime) -> list[StudyRow]:
    query = sa.select(studies).where(studies.c.seq.in_([study.seq for study in found]))
    rows = tx.rows(StudyRow, query.order_by(studies.c.quiet_since))
    return [row for row in rows if row.quiet_since and row.quiet_since <= cutoff]


def count_open(tx: Transaction) -> int:
    return int(tx.scalar(sa.select(sa.func.count()).where(studies.c.quiet_since.is_not(None))))


def reopen(tx: Transaction, uid: str, quiet_since: datetime) -> None:
    """`quiet_since` may be too early, since closing checks when the last image arrived."""
    tx.run(_OPEN, {"uid": uid, "since": quiet_since})


def restart_quiet_time(tx: Transaction, seqs: Collection[int]) -> None:
    _update(tx, seqs, quiet_since=tx.now)


def require_revision(tx: Transaction, seqs: Collection[int]) -> None:
    """Their next closing makes a revision, even if no result has changed."""
    _update(tx, seqs, digest=None)


def close_unchanged(tx: Transaction, study: StudyRow) -> None:
    _update(tx, [study.seq], quiet_since=None)


def close_revised(tx: Transaction, study: StudyRow, digest: str) -> int:
    """Returns the new revision's number."""
    number = study.revision + 1
    _update(tx, [study.seq], quiet_since=None, revision=number, completed_at=tx.now, digest=digest)
    return number


def delete_if_empty(tx: Transaction, uids: Collection[str]) -> list[int]:
    """Delete those of these studies that have no image. Returns the numbers of the others."""
    named = studies.c.study_instance_uid.in_(uids)
    own = images.c.study_instance_uid == studies.c.study_instance_uid
    has_images = sa.exists().where(own, images.c.same_as.is_(None))
    tx.run(sa.delete(studies).where(named, ~has_images))
    return list(tx.run(sa.select(studies.c.seq).where(named)).scalars())


def redate(tx: Transaction) -> int:
    return clock.pull_back(tx, studies.c.quiet_since)


def _update(tx: Transaction, seqs: Collection[int], **columns: object) -> None:
    if seqs:
        tx.run(sa.update(studies).where(studies.c.seq.in_(seqs)).values(**columns))
