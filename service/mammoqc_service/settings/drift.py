"""The settings of drift."""

from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Days

WorkingDays = Annotated[int, Field(ge=1, le=365)]


class DriftSettings(BaseSettings):
    drift_threshold: Annotated[float, Field(ge=3, le=50)] = 5
    """A device has shifted when its distance from its baseline reaches this value, from 3 to 50."""
    drift_new_days: Days = 7
    """How long a device is shown as `new` if the model is not calibrated for it."""
    drift_silent_days: WorkingDays = 2
    """A device must miss at least this many working days to be `silent`."""
    drift_silent_days_by_device: dict[str, WorkingDays] = {}
    """The same for single devices, as JSON: `{"Acme M3 1042": 30}`."""
