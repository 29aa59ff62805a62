"""How a DICOM file's pixels are laid out."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from mammoqc.reading.attributes import number, term
from mammoqc.reading.refusal import Refusal

# Stored values as uint8 or uint16 bit patterns, signed or not; colour on a last axis.
Stored: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Layout:
    rows: int
    columns: int
    samples: int
    planar: bool
    bits_allocated: int
    bits_stored: int
    low_bit: int
    signed: bool
    photometric: str

    @classmethod
    def of(cls, ds: Dataset) -> Self:
        rows, columns, allocated = (
            int(number(ds, k, 0)) for k in ("Rows", "Columns", "BitsAllocated")
        )
        stored = int(number(ds, "BitsStored", allocated))
        if min(rows, columns) < 1 or not 0 < stored <= allocated:
            raise Refusal("damaged_header", "The header lacks a valid image size or bit depth.")
        high_bit = int(number(ds, "HighBit", stored - 1))
        layout = cls(
            rows,
            columns,
            samples=int(number(ds, "SamplesPerPixel", 1)),
            planar=number(ds, "PlanarConfiguration", 0) == 1,
            bits_allocated=allocated,
            bits_stored=stored,
            low_bit=high_bit + 1 - stored if stored <= high_bit < allocated else 0,
            signed=number(ds, "PixelRepresentation", 0) == 1,
            photometric=term(ds, "PhotometricInterpretation"),
        )
        if layout.photometric == "PALETTE COLOR":
            raise Refusal("colour_image", "Palette colour images are not judged.")
        if allocated not in (8, 16) or layout.samples not in (1, 3):
            raise Refusal("unsupported_encoding", "Only 8- and 16-bit grey or RGB pixels are read.")
        return layout

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns) + ((self.samples,) if self.samples > 1 else ())

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits_stored - 1)) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits_stored) - 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.bits_allocated // 8}")
