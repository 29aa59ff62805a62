"""The keys of `Database.write_concurrently`, and what each of them guards.

A study's key guards all rows of the study and of its images. Rows that add up many studies are
changed through `sums`, and jobs are claimed without waiting for a row.

Nothing can deadlock, because every transaction takes its locks in this order: the keys that it
begins with, one study if it began with a destination, `ARRIVALS`, `NEW_NAMES`, the rows of `sums`.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from mammoqc_service.store.database import Database, Transaction
from mammoqc_service.store.schema import images

ARRIVALS = "arrivals"  # so that new images become visible in the order of their numbers and times
NEW_NAMES = "new names"  # before the first row of something that studies share, such as a device
QUALITY = "quality"  # the sums of the quality figures
DRIFT, GARBAGE, WORKERS = "drift", "garbage", "workers"  # the tables of these names
SPOOL_TOKENS = "spool tokens"
_STUDIES = sa.select(images.c.study_instance_uid, images.c.same_as).where(
    images.c.sop_instance_uid.in_(sa.bindparam("uids", expanding=True))
)


class ImageKeys(NamedTuple):
    """What an image has in common with its copies."""

    study_instance_uid: str | None
    sop_instance_uid: str | None
    identity: str


def study(uid: str) -> str:
    return f"study:{uid}"


def destination(name: str) -> str:
    return f"destination:{name}"


@contextmanager
def writing_images(database: Database, keys: Collection[ImageKeys]) -> Iterator[Transaction]:
    """A transaction that may change these images, their copies, and the studies of both."""
    studies = {key.study_instance_uid for key in keys if key.study_instance_uid}
    instances = (f"image:{key.sop_instance_uid or key.identity}" for key in keys)
    with database.write_concurrently(*map(study, studies), *instances) as tx:
        if not tx.take_lock or _studies_with(tx, keys) <= studies:
            yield tx
            return
    with database.write() as tx:  # rare: one of the UIDs is known in another study
        yield tx


def _studies_with(tx: Transaction, keys: Collection[ImageKeys]) -> set[str]:
    uids = [key.sop_instance_uid for key in keys if key.sop_instance_uid]
    rows = tx.run(_STUDIES, {"uids": uids})
    return {row.study_instance_uid for row in rows if row.study_instance_uid and not row.same_as}
