"""A mammogram as every detector sees it, whatever file it came from."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import cv2
import numpy as np

from mammoqc.acquisition import Acquisition
from mammoqc.arrays import Gray
from mammoqc.detail import Detail

# Pixels along the longer side: 0.36 to 0.48 mm each on the detectors in use. It does not depend
# on the header, so that a file and its stripped export have the same working pixels.
WORKING_SIZE = 640
# Without a pixel spacing, the longer side is taken to be that of a usual detector.
USUAL_DETECTOR_MM = 270.0

Box = tuple[int, int, int, int]  # x, y, width, height
Point = tuple[float, float]  # x, y; the centre of the first pixel is 0, 0
Variant = Literal["supplementary_view", "implant_displaced", "partial_view", "synthetic"]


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
    orientation: tuple[str, ...] = ()  # PatientOrientation: towards the right, then the bottom
    implant_declared: bool | None = None
    implant_displaced: bool = False
    partial_view: bool = False  # a supplementary view, or one tile of a large breast
    supplementary_view: bool = False  # such as the axillary tail; it replaces no standard view
    synthetic: bool = False
    exposure_aborted: bool = False
    acquisition: Acquisition | None = field(default=None, repr=False)

    @property
    def variant(self) -> Variant | None:
        """The first that applies."""
        return next((name for name in get_args(Variant) if getattr(self, name)), None)


@dataclass(frozen=True)
class Pose:
    """How the stored image became the working one: cut, scaled, transposed, then flipped."""

    rows: int  # of the stored image
    columns: int
    transposed: bool = False
    flipped_x: bool = False
    flipped_y: bool = False
    content: Box | None = None  # of the stored image, if it has margins that were cut off

    def apply(self, image: Gray) -> Gray:
        """Turn an image from the stored orientation into the working one."""
        return np.ascontiguousarray(self._flip(image.swapaxes(0, 1) if self.transposed else image))

    def turn_back(self, image: Gray) -> Gray:
        """The inverse of `apply`."""
        image = self._flip(image)
        return np.ascontiguousarray(image.swapaxes(0, 1) if self.transposed else image)

    def undo(self, image: Gray) -> Gray:
        """Lay a working image of any scale on the whole stored frame. Margins are black."""
        image = self.turn_back(image)
        if self.content is None:
            return image
        x, y, width, height = self.content
        across, down = image.shape[1] / width, image.shape[0] / height
        shift = np.array([[1, 0, x * across], [0, 1, y * down]])
        return cv2.warpAffine(image, shift, (round(self.columns * across), round(self.rows * down)))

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
        x, y, width, height = self._content
        left, right = (x + round(edge * width) for edge in across)
        top, bottom = (y + round(edge * height) for edge in down)
        return left, top, right - left, bottom - top

    def stored_point(self, point: Point, working_shape: tuple[int, ...]) -> Point:
        """Give a point of the working image in the stored image's pixels."""
        rows, columns = working_shape
        across, down = (point[0] + 0.5) / columns, (point[1] + 0.5) / rows
        across = 1 - across if self.flipped_x else across
        down = 1 - down if self.flipped_y else down
        if self.transposed:
            across, down = down, across
        x, y, width, height = self._content
        return x + across * width - 0.5, y + down * height - 0.5

    def working_point(self, point: Point, working_shape: tuple[int, ...]) -> Point:
        """The inverse of `stored_point`."""
        origin, right, below = np.array(
            [self.stored_point(corner, working_shape) for corner in ((0, 0), (1, 0), (0, 1))]
        )
        x, y = np.linalg.solve(np.stack([right - origin, below - origin], 1), point - origin)
        return float(x), float(y)

    @property
    def _content(self) -> Box:
        return self.content or (0, 0, self.columns, self.rows)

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
    detail: Detail | None = None


@dataclass(frozen=True)
class Unjudged:
    """A file that gets no score: not an image that the model judges, or unreadable."""

    status: Literal["skipped", "failed"]
    reason_code: str  # from a small fixed set, so it can label a metric
    reason: str  # names the cause, and holds neither patient data nor a path
    header: Header = field(default_factory=Header)
