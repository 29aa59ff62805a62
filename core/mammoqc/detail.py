"""What is kept of an image's fine detail, once its full-size pixels are gone."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

Box = tuple[int, int, int, int]
DefectKind = Literal["row", "column", "cluster"]
Obstacle = Literal["coarse", "little_tissue", "synthetic", "smoothed", "noisy"]


class Defect(BaseModel, frozen=True):
    """Pixels of the detector that are dead or stuck."""

    kind: DefectKind
    box: Box = Field(description="x, y, width, height in the stored image's pixels")
    from_edges: tuple[int, int] = Field(
        description="Pixels from the nearer side, and from the top or bottom; 0 along a line. "
        "They are the same for left and right breasts, which are stored mirrored or turned."
    )


@dataclass(frozen=True)
class Motion:
    """The likeliest motion in an image, however unlikely it is."""

    log_odds: float  # among the simulated exposures
    length_mm: float
    direction_deg: float  # clockwise from the stored rows, from 0 to 180
    share: float  # of the breast
    box: Box  # in the stored image's pixels


@dataclass(frozen=True)
class UsualDetail:
    """The medians of a device's recent images."""

    motion_log_odds: float
    fine_detail_db: float
    fine_detail_spread_db: float  # a robust standard deviation


@dataclass(frozen=True)
class Detail:
    """Each value is None where it could not be measured."""

    spacing_stated: bool
    obstacle: Obstacle | None = None  # why motion cannot be told
    motion: Motion | None = None
    fine_detail_db: float | None = None
    grid_line_strength: float | None = None
    defects: tuple[Defect, ...] | None = None
    usual: UsualDetail | None = None  # added by a caller who knows the device
