"""An image as displayed and at the working size, but still in its stored orientation."""

from dataclasses import dataclass

from mammoqc.arrays import Gray
from mammoqc.mammogram import WORKING_SIZE, Box
from mammoqc.reading.resample import Shape


@dataclass(frozen=True)
class Frame:
    pixels: Gray
    stored_shape: Shape
    longer_side_mm: float | None = None  # None where the file states no plausible spacing
    directions: tuple[str, ...] = ()  # PatientOrientation: towards the right, then the bottom
    warnings: tuple[str, ...] = ()
    fine: Gray | None = None  # what `pixels` shows, at the resolution at which it was decoded
    content: Box | None = None  # what `pixels` shows of the stored image, if margins were cut off


def working_shape(height: float, width: float) -> Shape:
    longer = max(height, width)
    return round(WORKING_SIZE * height / longer), round(WORKING_SIZE * width / longer)
