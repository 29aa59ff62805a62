"""A DICOM file, from its header to its Frame."""

import os
from dataclasses import replace
from typing import BinaryIO

from pydicom import Dataset

from mammoqc.arrays import Gray
from mammoqc.mammogram import Box
from mammoqc.reading import colour, limits, pixel_data, triage
from mammoqc.reading.attributes import holder, numbers, term, texts
from mammoqc.reading.container import Container, PixelElement
from mammoqc.reading.facts import header_of
from mammoqc.reading.field import Field
from mammoqc.reading.frame import Frame, working_shape
from mammoqc.reading.greyscale import Greyscale
from mammoqc.reading.layout import Layout
from mammoqc.reading.polarity import looks_inverted
from mammoqc.reading.refusal import Refusal
from mammoqc.reading.resample import resample
from mammoqc.reading.subject import check_subject
from mammoqc.reading.views import view_of

_SPACINGS = ("ImagerPixelSpacing", "PixelSpacing", "NominalScannedPixelSpacing")
_PLAUSIBLE_MM = (80, 500)  # along the longer side
_MOST_OBLONG_PIXEL = 3


class DicomFile:
    def __init__(self, file: BinaryIO) -> None:
        self._bytes = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._container = Container(file)
        self.dataset = self._container.dataset
        self._view = view_of(self.dataset)
        self.header = header_of(self.dataset, self._view)

    def check(self) -> tuple[PixelElement, Layout]:
        """Raise the Refusal that the header alone decides."""
        ds, container = self.dataset, self._container
        # Even before a fault: a report or a volume is skipped however large its header is.
        triage.check_judged(ds, self.header, self._view)
        if container.fault:
            raise container.fault
        if not container.pixels:
            sop_class = triage.class_of(ds)
            if sop_class.is_valid and sop_class.is_private and "Rows" not in ds:
                raise Refusal("not_an_image", "The object is of a private class, without pixels.")
            raise Refusal("truncated", "The file is cut or damaged before its pixel data.")
        layout = Layout.of(ds)
        limits.check_size(layout.rows, layout.columns, self._bytes)
        if container.syntax not in pixel_data.TRANSFER_SYNTAXES:
            name = container.syntax.name if container.syntax.type else "private or unknown"
            raise Refusal("unsupported_encoding", f"The transfer syntax is not read ({name}).")
        return container.pixels, layout

    def frame(self) -> Frame:
        ds, (element, layout) = self.dataset, self.check()
        greyscale = Greyscale.of(ds, layout, little_endian=self._container.little_endian)
        inverted = _declared_inverted(ds, layout)
        may_reduce = all(
            greyscale.allows_smoothing(inverted=either)
            for either in ((False, True) if inverted is None else (inverted,))
        )
        stored, step = pixel_data.decode(self._container, element, layout, may_reduce=may_reduce)
        if layout.samples > 1:
            stored = colour.to_grey(stored)
        aspect, longer_side_mm, warnings = _geometry(ds, layout)
        longer_side = max(layout.rows * aspect, layout.columns)
        column_mm = longer_side_mm and longer_side_mm / longer_side
        field = Field(ds, stored, step, aspect, column_mm)

        # The table comes before the averaging, so that the file equals its export as displayed.
        def shown(*, inverted: bool, padded: bool = True) -> tuple[Gray, Gray, Box]:
            grey = greyscale.render(field.stored, inverted=inverted, padded=padded)
            fine, (x, y, width, height) = field.without_margins(grey)
            width, height = min(width, layout.columns - x), min(height, layout.rows - y)
            shape = working_shape(height * aspect, width)
            pixels = resample(fine, shape, step=step, full_shape=(height, width))
            return pixels, fine, (x, y, width, height)

        if inverted is None:
            inverted = looks_inverted(shown(inverted=False, padded=False)[0])
            if inverted:
                warnings.append("The header leaves the polarity open; the image was inverted.")
        if not greyscale.has_voi and layout.bits_stored > 8:
            warnings.append("The file has no usable window or VOI LUT; its bit range is shown.")
        directions = tuple(value.upper() for value in texts(ds, "PatientOrientation"))
        if "CC" in (self.header.view or ""):  # seen from above, no edge points to head or foot
            directions = tuple(value.replace("F", "").replace("H", "") for value in directions)
        pixels, fine, content = shown(inverted=inverted)
        if not triage.is_from_a_detector(ds):
            check_subject(pixels)
        frame = Frame(
            pixels, (layout.rows, layout.columns), longer_side_mm, directions, (*warnings,), fine
        )
        if content == (0, 0, layout.columns, layout.rows):
            return frame
        kept_mm = column_mm and column_mm * max(content[3] * aspect, content[2])
        return replace(frame, longer_side_mm=kept_mm, content=content)


def _declared_inverted(ds: Dataset, layout: Layout) -> bool | None:
    """MONOCHROME1 and INVERSE name one inversion. None leaves it to the pixels."""
    if layout.photometric == "MONOCHROME1":
        return True
    # INVERSE alone is either meant, or left behind by a conversion to MONOCHROME2.
    if layout.photometric == "MONOCHROME2" and term(ds, "PresentationLUTShape") != "INVERSE":
        return False
    return None


def _geometry(ds: Dataset, layout: Layout) -> tuple[float, float | None, list[str]]:
    """A pixel's height over its width, the longer side in millimetres, and warnings."""
    measures = holder(ds, "PixelMeasuresSequence")
    spacings = [found for keyword in _SPACINGS if (found := numbers(measures, keyword))]
    for spacing in filter(_is_pixel_shape, spacings):
        longer = max(spacing[0] * layout.rows, spacing[-1] * layout.columns)
        if _PLAUSIBLE_MM[0] <= longer <= _PLAUSIBLE_MM[1]:
            return spacing[0] / spacing[-1], longer, []
    ratio = numbers(ds, "PixelAspectRatio")
    aspect = ratio[0] / ratio[-1] if _is_pixel_shape(ratio) else 1
    warnings = (
        ["The pixel spacing is implausible; a usual detector is assumed."] if spacings else []
    )
    return aspect, None, warnings


def _is_pixel_shape(sides: list[float]) -> bool:
    return bool(sides) and 0 < max(sides) <= _MOST_OBLONG_PIXEL * min(sides)
