"""Which arriving images put their study on their device's room page.

A PACS also forwards priors, and a large image can arrive after the next woman's first. Neither
may take the place of the woman who is in the room.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel
from pydicom import Dataset

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading.attributes import text
from mammoqc_service.room.tables import room_images
from mammoqc_service.store.database import Transaction
from mammoqc_service.store.dimensions import UNKNOWN
from mammoqc_service.store.schema import devices, images

_TODAY = timedelta(days=2)  # from a date's midnight, in a time zone that is not known
_OF_DEVICE = (
    sa.select(room_images, *images.c["study_instance_uid", "received_at"])
    .join_from(room_images, images)
    .where(room_images.c.device == sa.bindparam("device"))
    .where(images.c.study_instance_uid.is_not(None))
    .order_by(room_images.c.image.desc())
    .limit(1)
)
_OF_ROOM = _OF_DEVICE.where(room_images.c.site == sa.bindparam("site"))
_OF_STUDY = (
    sa.select(room_images, *images.c["study_instance_uid", "received_at"])
    .join_from(images, room_images)
    .where(images.c.study_instance_uid == sa.bindparam("uid"))
)


class Room(BaseModel, frozen=True):
    device: str
    site: str | None = None  # needed only where two sites have a device of one name


class Arrival(BaseModel):
    image: int
    site: str
    study_instance_uid: str
    taken_at: datetime | None
    received_at: datetime
    cleared: bool


def rooms(tx: Transaction) -> list[Room]:
    return tx.rows(Room, sa.select(devices).order_by(devices.c.site, devices.c.device))


def shown(tx: Transaction, room: Room, clear_seconds: float) -> Arrival | None:
    """The last image of the study that is on this room's page."""
    last = _latest(tx, room)
    return last if last and _is_current(tx, last, clear_seconds) else None


def is_shown(tx: Transaction, uid: str, clear_seconds: float) -> bool:
    found = tx.rows(Arrival, _OF_STUDY, {"uid": uid})
    return any(_is_current(tx, arrival, clear_seconds) for arrival in found)


def clear(tx: Transaction, uid: str) -> None:
    of_study = sa.select(images.c.seq).filter_by(study_instance_uid=uid)
    tx.run(sa.update(room_images).where(room_images.c.image.in_(of_study)).values(cleared=True))


def is_of_a_view(read: Header | Unjudged) -> bool:
    if isinstance(read, Unjudged) and read.status == "skipped":
        return read.reason_code == "tomosynthesis"
    return True


def time_of_taking(read: Header | Unjudged, ds: Dataset) -> datetime | None:
    """By the device's clock. Without a time of acquisition, the start of the study's day."""
    acquisition = (read.header if isinstance(read, Unjudged) else read).acquisition
    if acquisition and acquisition.acquired_at:
        return acquisition.acquired_at.replace(tzinfo=UTC)
    with suppress(ValueError):
        return datetime.strptime(text(ds, "StudyDate"), "%Y%m%d").replace(tzinfo=UTC)
    return None


def add(
    tx: Transaction,
    seq: int,
    facts: dict[str, str | None],
    taken_at: datetime | None,
    clear_seconds: float,
) -> None:
    """Note a new live image, unless its study is not the one in the room."""
    if not (uid := facts["study_instance_uid"]):
        return
    room = Room(device=facts["device"] or UNKNOWN, site=facts["site"] or UNKNOWN)
    if (last := _latest(tx, room)) and last.study_instance_uid == uid:
        taken_at = max(filter(None, [taken_at, last.taken_at]), default=None)
    elif last:
        if not _replaces(tx, last, uid, taken_at, clear_seconds):
            return
        clear(tx, last.study_instance_uid)  # or she would come back if the new study is erased
    tx.run(sa.insert(room_images), {"image": seq, "taken_at": taken_at, **dict(room)})


def _latest(tx: Transaction, room: Room) -> Arrival | None:
    return next(iter(tx.rows(Arrival, _OF_ROOM if room.site else _OF_DEVICE, dict(room))), None)


def _is_current(tx: Transaction, arrival: Arrival, clear_seconds: float) -> bool:
    """An arrival in the future came while the service's clock was wrong."""
    return not arrival.cleared and abs(tx.now - arrival.received_at).total_seconds() < clear_seconds


def _replaces(
    tx: Transaction, last: Arrival, uid: str, taken_at: datetime | None, clear_seconds: float
) -> bool:
    if taken_at and last.taken_at and taken_at > last.taken_at:
        return True  # the next woman, or one who was called back for a repeat
    if tx.run(_OF_STUDY, {"uid": uid}).first():
        return False
    if taken_at is None or last.taken_at in (None, taken_at):
        return True
    # It was taken earlier. But the device's clock may have been set back.
    idle = tx.now - last.received_at >= timedelta(seconds=clear_seconds)
    return idle and tx.now - taken_at < _TODAY
