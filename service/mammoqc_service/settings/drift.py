"""The settings of drift."""

from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Days

WorkingDays = Annotated[int, Field(ge=1, le=365)]


class DriftSettings(BaseSettings):
    drift_threshold: Annotated[float, Field(ge=3, le=50)] = 5
    drift_new_days: Days = 7
    drift_silent_days: WorkingDays = 2
    drift_silent_days_by_device: dict[str, WorkingDays] = {}
