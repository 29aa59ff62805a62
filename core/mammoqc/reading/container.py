"""Parsing a DICOM file up to its pixels, in bounded time and memory.

pydicom parses the elements. `dcmread` is not used because it inflates without limit, believes any
declared length, leaves sequences to be parsed later, and keeps nothing of a damaged header.
"""

import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, cast

from pydicom import DataElement, Dataset, FileMetaDataset, uid
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_has_tag, dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator, read_sequence
from pydicom.tag import BaseTag

from mammoqc.reading import attributes, limits
from mammoqc.reading.refusal import Refusal, refusing

UNDEFINED_LENGTH = 0xFFFFFFFF
_PIXEL_DATA = 0x7FE00010


@dataclass(frozen=True)
class PixelElement:
    offset: int  # of the value in `Container.stream`
    length: int
    vr: str | None


class Container:
    """A parsed file. After a `fault`, `dataset` holds the elements that came before it."""

    def __init__(self, file: BinaryIO) -> None:
        self.stream = file
        self.dataset = Dataset()
        self.dataset.file_meta = FileMetaDataset()
        self.syntax = uid.ExplicitVRLittleEndian
        self.pixels: PixelElement | None = None
        self.fault: Refusal | None = None
        self._budget = _Budget()
        try:
            with refusing("damaged_header", "The DICOM header is damaged."):
                self._parse()
        except Refusal as fault:
            self.fault = fault

    @property
    def little_endian(self) -> bool:
        return self.syntax != uid.ExplicitVRBigEndian

    def seek_pixels(self, element: PixelElement) -> None:
        if isinstance(self.stream, _Inflated):
            self.stream.limit = limits.FILE_BYTES
        self.stream.seek(element.offset)

    def _parse(self) -> None:
        start = self._peek(132)
        self.stream.seek(132 if start[128:] == b"DICM" else 4 if start[:4] == b"DICM" else 0)
        self._read_into(self.dataset.file_meta, lambda tag, *_: tag.group != 2)
        if declared := attributes.text(self.dataset.file_meta, "TransferSyntaxUID"):
            self.syntax = uid.UID(declared)
        elif self._peek(2) == b"\x00\x08":
            self.syntax = uid.ExplicitVRBigEndian
        if self.syntax == uid.DeflatedExplicitVRLittleEndian:
            self.stream = _Inflated(self.stream)
        self._read_into(self.dataset, self._at_pixels)

    def _at_pixels(self, tag: BaseTag, vr: str | None, length: int) -> bool:
        if tag == _PIXEL_DATA:
            self.pixels = PixelElement(self.stream.tell(), length, vr)
        return self.pixels is not None

    def _peek(self, count: int) -> bytes:
        data = self.stream.read(count)
        self.stream.seek(-len(data), io.SEEK_CUR)
        return data

    def _read_into(self, ds: Dataset, stop: Callable[[BaseTag, str | None, int], bool]) -> None:
        vr = self._peek(6)[4:]
        implicit = not (vr.isalpha() and vr.isupper())  # files mislabel this, so look
        metered = self._budget.meter(self.stream)
        try:
            for element in data_element_generator(
                metered, implicit, self.little_endian, stop, defer_size=limits.HEADER_BYTES // 4
            ):
                self._keep(ds, element, depth=1)
        except RecursionError:
            raise _too_deep() from None
        except OSError as error:  # pydicom's word for anything raised while it reads an item's tag
            if isinstance(error.__context__, RecursionError):
                raise _too_deep() from None
            raise error.__context__ if isinstance(error.__context__, Refusal) else error from None

    def _keep(self, ds: Dataset, element: DataElement | RawDataElement, depth: int) -> None:
        """Store an element, parsing a sequence now, while the budget still counts."""
        if isinstance(element, RawDataElement):
            value = element.value or b""
            if len(value) < element.length != UNDEFINED_LENGTH:
                return  # too long to have been read, or cut off
            if _is_sequence(element):
                element = self._parse_sequence(element)
            elif len(value) > limits.VALUE_BYTES:
                return
        if isinstance(element, DataElement) and element.VR == "SQ":
            if depth > limits.NESTING:
                raise _too_deep()
            for item in element.value:
                self._budget.spend()
                children = list(item.values())
                item.clear()
                for child in children:
                    self._keep(item, child, depth + 1)
        self._budget.spend()
        if not element.tag.is_private:  # none is used, and pydicom would convert each at once
            ds[element.tag] = element

    def _parse_sequence(self, raw: RawDataElement) -> DataElement:
        unknown = raw.VR == "UN"  # its content is always implicit and little endian
        items = read_sequence(
            self._budget.meter(io.BytesIO(raw.value or b"")),
            raw.is_implicit_VR or unknown,
            raw.is_little_endian or unknown,
            len(raw.value or b""),
            convert_encodings(attributes.texts(self.dataset, "SpecificCharacterSet")),
        )
        return DataElement(raw.tag, "SQ", items)


def _is_sequence(raw: RawDataElement) -> bool:
    if raw.VR in (None, "UN"):
        return dictionary_has_tag(raw.tag) and dictionary_VR(raw.tag) == "SQ"
    return raw.VR == "SQ" and not raw.tag.is_private


def _too_deep() -> Refusal:
    return Refusal("too_large", f"The header nests more than {limits.NESTING} sequences.")


class _Inflated(io.BytesIO):
    """A deflated stream, inflated only as far as it is read, and never past `limit`."""

    def __init__(self, file: BinaryIO) -> None:
        self.limit = limits.HEADER_BYTES
        self._file, self._inflater = file, zlib.decompressobj(-zlib.MAX_WBITS)

    def read(self, size: int | None = 0, /) -> bytes:
        position = self.tell()
        self.seek(0, io.SEEK_END)
        while self.tell() < position + (size or 0) and not self._inflater.eof:
            if not (chunk := self._file.read(4096)):
                break
            self.write(self._inflater.decompress(chunk))
            if max(self.tell(), self._file.tell()) > self.limit:
                raise Refusal("too_large", f"Inflated, the data passes {self.limit >> 20} MiB.")
        self.seek(position)
        return super().read(size)


class _Budget:
    """What is left of the header's limits."""

    def __init__(self) -> None:
        self._elements = limits.HEADER_ELEMENTS
        self._reads = 5 * limits.HEADER_ELEMENTS  # stops pydicom inside one endless sequence
        self._bytes = limits.HEADER_BYTES

    def meter(self, stream: BinaryIO) -> BinaryIO:
        return cast(BinaryIO, _Metered(stream, self))

    def spend(self, *, elements: int = 1, reads: int = 0, size: int = 0) -> None:
        self._elements -= elements
        self._reads -= reads
        self._bytes -= size
        if min(self._elements, self._reads, self._bytes) < 0:
            raise Refusal(
                "too_large",
                f"The header has more than {limits.HEADER_ELEMENTS:,} elements "
                f"or {limits.HEADER_BYTES >> 20} MiB.",
            )


class _Metered:
    def __init__(self, stream: BinaryIO, budget: _Budget) -> None:
        self._stream, self._budget = stream, budget
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        data = self._stream.read(min(size, limits.HEADER_BYTES + 1))
        self._budget.spend(elements=0, reads=1, size=len(data))
        return data
