"""Which destinations get an image's results.

The audience is fixed as the image arrives. So a destination that is switched on gets nothing
that came before it, even if that is scored again, and workers need none of its settings.
"""

import datetime
import re

from pydicom import Dataset

from mammoqc.reading.attributes import text
from mammoqc_service.runtime import logs
from mammoqc_service.settings import Settings
from mammoqc_service.settings.delivery import PACS, STOW
from mammoqc_service.store.jobs import Priority
from mammoqc_service.studies.details import Audience

RECENT_DAYS = 30  # for archives, unless MAMMOQC_DELIVER_MAX_AGE_DAYS is set
_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")


def audience_of(
    ds: Dataset, route: str, priority: Priority, settings: Settings, today: datetime.date
) -> Audience:
    backfill, max_age = priority == Priority.BULK, settings.deliver_max_age_days
    if not settings.destinations or (backfill and not settings.deliver_backfill):
        return {}
    date = _date(ds)
    if max_age is not None and date and date < _cutoff(today, max_age):
        return {}

    archives = settings.archives
    if route == "rest" and not settings.deliver_uploads:
        archives = _withheld(archives, "upload")  # the archive may never have held this patient
    elif max_age is None and not backfill and date < _cutoff(today, RECENT_DAYS):
        archives = _withheld(archives, "old_study" if date else "no_date")  # such as a prior
    webhooks = [webhook.name for webhook in settings.webhooks]
    audience: Audience = dict.fromkeys(settings.pacs_objects, archives)
    audience.update(dict.fromkeys(settings.webhook_events, webhooks))
    return {kind: names for kind, names in audience.items() if names}


def includes_archive(audience: Audience) -> bool:
    return any(name in (PACS, STOW) for names in audience.values() for name in names)


def union(first: Audience, second: Audience) -> Audience:
    return {kind: sorted({*first.get(kind, []), *second.get(kind, [])}) for kind in first | second}


def _withheld(archives: list[str], cause: str) -> list[str]:
    if archives:
        logs.info("not_for_archives", cause=cause)
    return []


def _date(ds: Dataset) -> str:
    """The first well-formed date as YYYYMMDD, or an empty string."""
    dates = (re.sub("[.-]", "", text(ds, keyword)) for keyword in _DATES)
    return next((date for date in dates if re.fullmatch("[0-9]{8}", date)), "")


def _cutoff(today: datetime.date, days: float) -> str:
    """A day is added, because a study's time zone is unknown."""
    return f"{today - datetime.timedelta(days + 1):%Y%m%d}"
