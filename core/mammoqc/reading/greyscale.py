"""The DICOM greyscale pipeline, folded into one table from stored bit patterns to 8-bit grey."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from pydicom import Dataset

from mammoqc.arrays import Floats, Gray, Mask
from mammoqc.reading.attributes import holder, items, number, numbers, term
from mammoqc.reading.layout import Layout, Stored
from mammoqc.reading.ranges import nominal_level, sample_of


@dataclass(frozen=True)
class Greyscale:
    """Each array has one entry for each bit pattern."""

    values: Floats  # the stored value that the pattern stands for
    padding: Mask
    level: Floats | None  # from 0 to 1; None if only the pixels can tell the range
    has_voi: bool
    bits_stored: int

    @classmethod
    def of(cls, ds: Dataset, layout: Layout, *, little_endian: bool) -> Self:
        bits = layout.bits_stored
        patterns = np.arange(1 << layout.bits_allocated, dtype=np.int32)
        values = (patterns >> layout.low_bit) & ((1 << bits) - 1)  # other bits may hold overlays
        if layout.signed:
            values -= (values >> (bits - 1)) << bits
        padding = _padding(ds, values, layout.signed)

        modality = _modality(holder(ds, "PixelValueTransformationSequence"), values, little_endian)
        level = _voi(holder(ds, "FrameVOILUTSequence"), modality, little_endian)
        has_voi = level is not None
        # Many files of 14 or 16 bits hold only 12.
        rising = bool(modality[values.argmax()] > modality[values.argmin()])
        if level is None and (bits <= 12 or not rising or items(ds, "ModalityLUTSequence")):
            level = (modality - modality.min()) / (np.ptp(modality) or 1)
        return cls(values, padding, level, has_voi, bits)

    def allows_smoothing(self, *, inverted: bool) -> bool:
        """Whether stored values may be averaged before the table is applied.

        Averaging moves the extremes that a range is told from, and leaves a rim around padding
        that would not be dark of itself.
        """
        if self.level is None:
            return False
        shown = 1 - self.level[self.padding] if inverted else self.level[self.padding]
        return bool((shown < 0.02).all())

    def render(self, stored: Stored, *, inverted: bool, padded: bool = True) -> Gray:
        level = self.level
        if level is None:
            patterns = sample_of(stored).astype(np.intp) % len(self.values)
            used = self.values[patterns[~self.padding[patterns]]]
            level = nominal_level(self.values, used, self.bits_stored)
        table = to_bytes(1 - level if inverted else level)
        if padded:
            table[self.padding] = 0
        return look_up(stored, table)


def to_bytes(level: Floats) -> Gray:
    return np.asarray(np.rint(np.clip(level, 0, 1) * 255), np.uint8)


def look_up(stored: Stored, table: Gray) -> Gray:
    # An 8-bit stream may come in a file that allocates 16 bits, and the reverse.
    return cv2.LUT(stored, np.resize(table, 1 << (8 * stored.itemsize)))


def _padding(ds: Dataset, values: Floats, signed: bool) -> Mask:
    ends = numbers(ds, "PixelPaddingValue")[:1]
    if not ends:
        return np.zeros(values.shape, bool)
    ends += numbers(ds, "PixelPaddingRangeLimit")[:1]
    ends = [_as_16_bits(end, signed) for end in ends]
    return (min(ends) <= values) & (values <= max(ends))


def _as_16_bits(value: float, signed: bool) -> float:
    """Read a value whose representation, US or SS, writers confuse."""
    return (value + 0x8000) % 0x10000 - 0x8000 if signed else value % 0x10000


def _modality(ds: Dataset, values: Floats, little_endian: bool) -> Floats:
    for item in items(ds, "ModalityLUTSequence")[:1]:
        if mapped := _through_lut(item, values, little_endian):
            return mapped[0]
    return values * (number(ds, "RescaleSlope", 1) or 1.0) + number(ds, "RescaleIntercept", 0.0)


def _voi(ds: Dataset, values: Floats, little_endian: bool) -> Floats | None:
    """The first VOI LUT, or else the first window."""
    for item in items(ds, "VOILUTSequence")[:1]:
        if mapped := _through_lut(item, values, little_endian):
            return mapped[0] / mapped[1]
    centres, width = numbers(ds, "WindowCenter"), number(ds, "WindowWidth", 0)
    function = term(ds, "VOILUTFunction")
    if not centres or width <= (0 if function in ("SIGMOID", "LINEAR_EXACT") else 1):
        return None
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centres[0]) / width)  # cannot overflow, as exp can
    if function == "LINEAR_EXACT":
        return np.clip((values - centres[0]) / width + 0.5, 0, 1)
    return np.clip((values - centres[0] + 0.5) / (width - 1) + 0.5, 0, 1)


def _through_lut(item: Dataset, values: Floats, little_endian: bool) -> tuple[Floats, int] | None:
    """The mapped values and the top of their range, or None if the table is malformed."""
    descriptor, element = numbers(item, "LUTDescriptor"), item.get_item("LUTData")
    if len(descriptor) != 3 or element is None or not isinstance(element.value, bytes):
        return None
    count, bits = int(descriptor[0]) % 0x10000 or 0x10000, int(descriptor[2])
    first = _as_16_bits(descriptor[1], signed=values.min() < 0)
    if len(element.value) >= 2 * count:
        entries = np.frombuffer(element.value, "<u2" if little_endian else ">u2", count)
    elif len(element.value) >= count and bits == 8:
        entries = np.frombuffer(element.value, np.uint8, count)
    else:
        return None
    if not 8 <= bits <= 16:
        return None
    # Tables that declare 16 bits but hold 12, or the reverse, are common.
    highest = int(entries.max())
    if not 1 << (bits - 2) <= highest < 1 << bits:
        bits = max(highest.bit_length(), 8)
    index = np.rint(np.clip(values - first, 0, count - 1)).astype(np.intp)
    return entries[index].astype(np.float64), (1 << bits) - 1
