"""A mammogram as every detector sees it, whatever file it came from."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mammoqc.acquisition import Acquisition
from mammoqc.arrays import Gray

# Pixels along the longer side: 0.36 to 0.48 mm each on the detectors in use. It does not depend
# on the header, so that a file and its stripped export have the same working pixels.
WORKING_SIZE = 640
# Without a pixel spacing, the longer side is taken to be that of a usual detector.
USUAL_DETECTOR_MM = 270.0

Box = tuple[int, int, int, int]  # x, y, width, height
Point = tuple[float, float]  # x, y; the centre of the first pixel is 0, 0


@dataclass(frozen=True)
class Header:
    """What a file says of itself. Unknown stays None."""

    sop_instance_uid: str | None = None
    series_instance_uid: str | None = None
    study_instance_uid: str | None = None
    patient_id: str | None = field(default=None, repr=False)  # only for splitting by patient
    site: str | None = None
    device: str | None = None
    laterality: Literal["L", "R"] | None = None
    view: str | None = None  # CC, MLO, ML, XCCL, ...
    implant_declared: bool | None = None
    implant_displaced: bool = False
    partial_view: bool = False
    synthetic: bool = False
    exposure_aborted: bool = False
    acquisition: Acquisition | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Pose:
    """How the stored image became the working one: scaled, then transposed, then flipped."""

    rows: int  # of the stored image
    columns: int
    transposed: bool = False
    flipped_x: bool = False
    flipped_y: bool = False

    def apply(self, image: Gray) -> Gray:
        """Turn an image from the stored orientation into the working one."""
        return np.ascontiguousarray(self._flip(image.swapaxes(0, 1) if self.transposed else image))

    def undo(self, image: Gray) -> Gray:
        """Turn an image from the working orientation back into the stored one."""
        image = self._flip(image)
        return np.ascontiguousarray(image.swapaxes(0, 1) if self.transposed else image)

    def stored_box(self, box: Box, working_shape: tuple[int, ...]) -> Box:
        """Give a box on the working image in the stored image's pixels."""
        rows, columns = working_shape
        x, y, width, height = box
        across = np.clip([x / columns, (x + width) / columns], 0, 1)
        down = np.clip([y / rows, (y + height) / rows], 0, 1)
        across = 1 - across[::-1] if self.flipped_x else across
        down = 1 - down[::-1] if self.flipped_y else down
        if self.transposed:
            across, down = down, across
        left, right = (round(edge * self.columns) for edge in across)
        top, bottom = (round(edge * self.rows) for edge in down)
        return left, top, right - left, bottom - top

    def stored_point(self, point: Point, working_shape: tuple[int, ...]) -> Point:
        """Give a point of the working image in the stored image's pixels."""
        rows, columns = working_shape
        across, down = (point[0] + 0.5) / columns, (point[1] + 0.5) / rows
        across = 1 - across if self.flipped_x else across
        down = 1 - down if self.flipped_y else down
        if self.transposed:
            across, down = down, across
        return across * self.columns - 0.5, down * self.rows - 0.5

    def working_point(self, point: Point, working_shape: tuple[int, ...]) -> Point:
        """The inverse of `stored_point`."""
        origin, right, below = np.array(
            [self.stored_point(corner, working_shape) for corner in ((0, 0), (1, 0), (0, 1))]
        )
        x, y = np.linalg.solve(np.stack([right - origin, below - origin], 1), point - origin)
        return float(x), float(y)

    def _flip(self, image: Gray) -> Gray:
        return image[:: -1 if self.flipped_y else 1, :: -1 if self.flipped_x else 1]


@dataclass(frozen=True)
class Mammogram:
    """The whole frame as displayed: bright tissue on black, upright, chest wall on the left."""

    header: Header
    pixels: Gray  # square pixels, WORKING_SIZE along the longer side
    spacing_mm: float  # of `pixels`; assumed where the file gives none
    pose: Pose
    warnings: tuple[str, ...] = ()
    spacing_stated: bool = False


@dataclass(frozen=True)
class Unjudged:
    """A file that gets no score: not an image that the model judges, or unreadable."""

    status: Literal["skipped", "failed"]
    reason_code: str  # from a small fixed set, so it can label a metric
    reason: str  # names the cause, and holds neither patient data nor a path
    header: Header = field(default_factory=Header)
