"""The images that make up a study."""

import sqlalchemy as sa

from mammoqc_service.store.database import Transaction
from mammoqc_service.store.rows import ImageRow
from mammoqc_service.store.schema import images, jobs
from mammoqc_service.studies.tables import details, patients


class Member(ImageRow):
    """An image with its row of `details`, if it has one."""

    pending: bool
    sop_class_uid: str | None
    variant: str | None
    audience: dict[str, list[str]] | None
    patient_key: str | None
    patient: dict[str, str] | None


def members_of(tx: Transaction, uid: str) -> list[Member]:
    """In the order of arrival. Objects that we sent to an archive are left out."""
    pending = sa.exists().where(jobs.c.image == images.c.seq).label("pending")
    query = (
        sa.select(images, details, patients.c.patient, pending)
        .outerjoin(details, details.c.image == images.c.seq)
        .outerjoin(patients, patients.c.image == images.c.seq)
        .where(images.c.study_instance_uid == uid, images.c.same_as.is_(None))
        .where(images.c.reason_code.is_distinct_from("own_result"))
    )
    return sorted(tx.rows(Member, query), key=lambda member: member.seq)
