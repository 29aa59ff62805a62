"""JPEG (8-bit, 12-bit and lossless) and JPEG-LS streams."""

import struct
from collections.abc import Callable

import imagecodecs
import numpy as np

from mammoqc.reading.layout import Layout, Stored
from mammoqc.reading.refusal import cut_short, wrong_size

START, _END = b"\xff\xd8", b"\xff\xd9"
_LOSSLESS, _LS = 0xC3, 0xF7
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, _LOSSLESS, 0xC9, 0xCA, _LS}
_MOST_SEGMENTS = 1000


def decode(data: bytes, layout: Layout) -> tuple[Stored, bool]:
    """The values, and whether the codec has already turned colour into RGB."""
    marker, precision, *size = _frame_header(data)
    if size != [layout.rows, layout.columns, layout.samples]:
        raise wrong_size()
    if marker == _LS:
        if data.rfind(_END) < 0:
            raise cut_short()
        stored = imagecodecs.jpegls_decode(data)
        return stored if stored.shape == layout.shape else np.moveaxis(stored, 0, -1), False

    # Naming one colour space for input and output keeps libjpeg from guessing and converting.
    space = "RGB" if layout.samples == 3 else None
    if layout.samples == 3 and marker != _LOSSLESS and b"JFIF" in data[:16]:
        return decode_complete(data, precision, imagecodecs.jpeg8_decode), True
    return decode_complete(
        data,
        precision,
        lambda d: imagecodecs.jpeg8_decode(d, colorspace=space, outcolorspace=space),
    ), False


def decode_complete(data: bytes, precision: int, decoder: Callable[[bytes], Stored]) -> Stored:
    """Decode, and refuse a stream that ends early, which libjpeg fills with mid-grey in silence."""
    end = data.rfind(_END)
    closed = end >= 0 and data.find(b"\xff\xda", end) < 0  # after the last scan's start
    body = data[:end] if closed else data.rstrip(b"\xff")
    stored = decoder(data if closed else body + _END)
    # Only a stream that ran out of data decodes differently once given some more.
    suspect = not closed or (stored[-1, -8:] == 1 << (precision - 1)).all()
    if suspect and not np.array_equal(stored, decoder(body + b"\xb6\x6d\xdb" * 64 + _END)):
        raise cut_short()
    return stored


def _frame_header(data: bytes) -> tuple[int, ...]:
    """The marker, precision, rows, columns and components."""
    position = len(START)
    for _ in range(_MOST_SEGMENTS):
        position = data.index(b"\xff", position)
        marker, length = struct.unpack_from(">BH", data, position + 1)
        if marker in _FRAME_MARKERS:
            return marker, *struct.unpack_from(">BHHB", data, position + 4)
        position += 1 if marker == 0xFF else 2 + length
    raise ValueError("no frame header")
