"""The settings of how much the service takes, and how long it waits."""

from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings

from mammoqc_service.settings.kinds import Count, Seconds


class LimitSettings(BaseSettings):
    max_image_mb: Count = 2048
    """A larger object is refused with `C000` or 413. The default leaves room for tomosynthesis,
    which is acknowledged and skipped. An object is never held whole in memory."""
    max_backlog: Count = 20_000
    """While this many images wait, more are refused with `A700` or 503. Images of a backfill
    count only against other such images."""
    min_free_mb: Annotated[int, Field(ge=0)] = 512
    """While the disk of the spool or of SQLite has less space, images are refused with `A700` or
    503. Below twice this, the files of scored images are deleted early."""
    max_associations: Count = 64
    """Further associations are rejected as transient. A connection counts only once it is
    admitted, so TCP probes take no place."""
    idle_seconds: Seconds = 120
    """An association or upload that is silent for this long is dropped. So is one whose PDU takes
    longer."""
    max_devices: Count = 200
    """Further pairs of site and device get the label `other` in the metrics. Further devices are
    not watched for drift."""


class FaultSettings(BaseSettings):
    max_attempts: Count = 3
    """An image fails after it has crashed or hung its decoder, or killed its worker, this often."""
    decode_seconds: Seconds = 60
    """A decoder that takes longer over one image counts as hung."""
    lease_seconds: Seconds = 20
    """After this time, the images of a dead worker go to another worker."""
    stall_seconds: Seconds = 300
    """A worker that has made no progress for this long exits, so that it is restarted."""
    drain_seconds: Seconds = 25
    """After SIGTERM, transfers may go on for this long. The workers of `serve` then get the same
    time again."""
