"""Which destinations get an image's results.

The audience is fixed as the image arrives. So a destination that is switched on gets nothing
that came before it, even if that is scored again, and workers need none of its settings.
"""

from datetime import UTC, datetime, timedelta

from pydicom import Dataset

from mammoqc.reading.attributes import text
from mammoqc_service.settings import Settings
from mammoqc_service.store.jobs import Priority

Audience = dict[str, list[str]]  # for each kind of delivery, the destinations that get it


def audience_of(ds: Dataset, priority: Priority, settings: Settings) -> Audience:
    backfill = priority == Priority.BULK and not settings.deliver_backfill
    if backfill or not settings.destinations or _older(ds, settings.deliver_max_age_days):
        return {}
    webhooks = [webhook.name for webhook in settings.webhooks]
    audience: Audience = dict.fromkeys(settings.pacs_objects, settings.archives)
    audience.update(dict.fromkeys(settings.webhook_events, webhooks))
    return {kind: names for kind, names in audience.items() if names}


def _older(ds: Dataset, days: float | None) -> bool:
    """A study without a date is not old. A day is added for its unknown time zone."""
    if days is None:
        return False
    date = text(ds, "StudyDate").replace(".", "")
    return len(date) == 8 and date < f"{datetime.now(UTC) - timedelta(days + 1):%Y%m%d}"
