"""Telling whether two files are the same image, without decoding them.

The digests are stored. Changing how they are made would have every old image count as new.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_has_tag, keyword_for_tag
from pydicom.dataelem import RawDataElement

from mammoqc.mammogram import Header, Unjudged
from mammoqc.reading import attributes, limits, read_header
from mammoqc.reading.container import UNDEFINED_LENGTH, Container, PixelElement

_LAYOUT = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "PhotometricInterpretation")
_FILE_META = b"DICM\2\0\0\0UL\4\0"
_ITEM = b"\xfe\xff\x00\xe0"
# What an archive adds or changes as it stores or converts an image, without correcting it.
_BOOKKEEPING = {
    "ContributingEquipmentSequence",
    "DerivationCodeSequence",
    "DerivationDescription",
    "EncapsulatedPixelDataValueTotalLength",
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "IconImageSequence",
    "InstanceAvailability",
    "InstanceCoercionDateTime",
    "LengthToEnd",
    "LossyImageCompression",
    "LossyImageCompressionMethod",
    "LossyImageCompressionRatio",
    "OriginalAttributesSequence",
    "PlanarConfiguration",
    "QueryRetrieveLevel",
    "RetrieveAETitle",
}
_WORD_BYTES = {
    **dict.fromkeys(["US", "SS", "OW", "AT"], 2),
    **dict.fromkeys(["UL", "SL", "FL", "OF", "OL"], 4),
    **dict.fromkeys(["UV", "SV", "FD", "OD", "OV"], 8),
}


@dataclass(frozen=True)
class Fingerprint:
    identity: str  # of the instance and study UIDs, the pixel data, and whether it is skipped
    header_digest: str  # of what comes before the pixel data
    attributes_digest: str  # of the header's values, so the same in every transfer syntax
    transfer_syntax: str | None


def fingerprint(
    file: BinaryIO,
    dicom: Container,
    read: Header | Unjudged,
    known_digest: Callable[[PixelElement], str | None] = lambda _: None,
) -> Fingerprint:
    """`dicom` is the file parsed, and `read` is what `read_header` gave."""
    values = _digest(_values(dicom.dataset))  # first, since reading a value decodes it for good
    header = read.header if isinstance(read, Unjudged) else read
    skipped = isinstance(read, Unjudged) and read.status == "skipped"
    syntax = attributes.text(dicom.dataset.file_meta, "TransferSyntaxUID")
    start, header_digest = _after_file_meta(file), ""
    if dicom.pixels and dicom.stream is file:  # and not deflated
        header_digest = _digest(_bytes(file, dicom.pixels.offset - start))
        file.seek(dicom.pixels.offset)
        layout = [attributes.text(dicom.dataset, name) for name in _LAYOUT]
        pixels = known_digest(dicom.pixels) or _digest(_pixel_data(file, dicom.pixels.length))
        content = [*layout, pixels]
    elif skipped and header.sop_instance_uid:
        content = []  # a report or the like, of which only the header's facts are kept
    else:
        content = [_digest(_bytes(file, os.fstat(file.fileno()).st_size))]
    facts = json.dumps([header.sop_instance_uid, header.study_instance_uid, skipped, *content])
    return Fingerprint(_digest([facts.encode()]), header_digest, values, syntax or None)


def identity_of(path: Path) -> str:
    """What the service knows this file by."""
    with path.open("rb") as file:
        return fingerprint(file, Container(file), read_header(path)).identity


def _values(ds: Dataset) -> Iterator[bytes]:
    """The standard attributes that have a value, without their encoding."""
    for tag, element in sorted(ds.items()):
        if not dictionary_has_tag(tag) or keyword_for_tag(tag) in _BOOKKEEPING:
            continue
        if isinstance(element, RawDataElement):
            value = _little_endian(element).rstrip(b" \0")
            empty = not element.value
        elif element.VR == "SQ":
            value = "".join(_digest(_values(item)) for item in element.value).encode()
            empty = not value
        else:  # the parser has decoded it: the character set
            value = "\\".join(element.value if element.VM > 1 else [element.value or ""]).encode()
            empty = not value
        if not empty:
            yield b"%08x %d %b" % (tag, len(value), value)


def _little_endian(element: RawDataElement) -> bytes:
    value, size = element.value or b"", _WORD_BYTES.get(element.VR or "", 1)
    if element.is_little_endian or len(value) % size:
        return value
    return np.frombuffer(value, f"u{size}").byteswap().tobytes()


def _after_file_meta(file: BinaryIO) -> int:
    """Skip the file meta, which depends on the route that the file took."""
    file.seek(128)
    head = file.read(16)
    return file.seek(144 + int.from_bytes(head[12:], "little") if head[:12] == _FILE_META else 0)


def _pixel_data(file: BinaryIO, length: int) -> Iterator[bytes]:
    """The same bytes however they are cut into fragments, and with any offset table."""
    if length != UNDEFINED_LENGTH:
        yield from _bytes(file, length)
        return
    for number in range(limits.FRAGMENTS):
        if (head := file.read(8))[:4] != _ITEM:
            return
        length = int.from_bytes(head[4:], "little")
        if number:
            yield from _bytes(file, length)
        else:
            file.seek(length, os.SEEK_CUR)


def _bytes(file: BinaryIO, length: int) -> Iterator[bytes]:
    while length > 0 and (chunk := file.read(min(length, 1 << 20))):
        length -= len(chunk)
        yield chunk


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
