"""A row of `images`, as a type."""

from datetime import datetime

from mammoqc.result import Status
from mammoqc_service.store.dimensions import DIMENSIONS, Dimensions

# The header's facts that are stored with an image and shown with its results.
_FIRST = ("sop_instance_uid", "study_instance_uid", "site", "device", "laterality")
FACTS = (*_FIRST, *(name for name in DIMENSIONS if name not in _FIRST))


class ImageRow(Dimensions):
    seq: int
    id: str
    header_digest: str
    attributes_digest: str | None
    transfer_syntax: str | None
    decoded_digest: str | None
    received_at: datetime
    corrected_at: datetime | None
    arrival: int
    backfill: bool
    route: str
    spool_key: str | None
    sop_instance_uid: str | None
    series_instance_uid: str | None
    study_instance_uid: str | None
    laterality: str | None
    revision: int
    status: Status
    reason_code: str | None
    flagged: bool | None
    finished_at: datetime | None

    @property
    def last_header_at(self) -> datetime:
        return self.corrected_at or self.received_at
