"""JPEG 2000 and High-Throughput JPEG 2000 streams, decoded no finer than is needed."""

import contextlib
import io
import struct
from dataclasses import dataclass

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from mammoqc.reading import limits
from mammoqc.reading.layout import Layout, Stored
from mammoqc.reading.refusal import Refusal, cut_short, wrong_size

# The longer side that a reduced image must keep. Motion blur needs pixels of 0.2 mm, on a usual
# detector. That is also far enough from the working size to hide the wavelet's own smoothing.
REDUCED_SIDE = 1350
# Each level's rounding adds about one stored unit, which would show with fewer bits.
_REDUCIBLE_BITS = 10
_START, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_CODING_STYLE, _TILE_PART = 0xFF52, 0xFF90


@dataclass(frozen=True)
class _Stream:
    rows: int
    columns: int
    components: int
    at_origin: bool
    precision: int
    signed: bool
    levels: int


def decode(data: bytes, layout: Layout, *, may_reduce: bool) -> tuple[Stored, int]:
    """The values, and the step: value (i, j) is centred on pixel (i * step, j * step)."""
    data = data[data.index(_START) :]  # DICOM forbids the JP2 wrapper, but files have it
    stream = _inspect(data)
    size = (stream.rows, stream.columns, stream.components)
    if size != (layout.rows, layout.columns, layout.samples) or stream.precision > 16:
        raise wrong_size()
    levels = min(stream.levels, (max(size) // REDUCED_SIDE).bit_length() - 1)
    plain = stream.at_origin and stream.components == 1 and stream.signed == layout.signed
    deep = _REDUCIBLE_BITS <= layout.bits_stored <= stream.precision
    if may_reduce and levels > 0 and plain and deep:
        with contextlib.suppress(OSError):  # a tile may have fewer levels than the main header
            return _reduced(data, stream, layout, levels), 1 << levels
    stored = imagecodecs.jpeg2k_decode(data, numthreads=1)
    if stream.signed == layout.signed and stream.precision > layout.bits_stored + layout.low_bit:
        stored = stored.clip(layout.lowest << layout.low_bit, layout.highest << layout.low_bit)
    return stored.astype(layout.dtype, copy=False).reshape(layout.shape), 1


def _reduced(data: bytes, stream: _Stream, layout: Layout, levels: int) -> Stored:
    with Jpeg2KImageFile(io.BytesIO(data)) as image:
        # Pillow's own `reduce` rounds the size to nearest where the codec rounds up, then fails.
        image._size = (-(-stream.columns >> levels), -(-stream.rows >> levels))
        arguments = ("j2k", levels, 0, -1, len(data))
        image.tile = [image.tile[0]._replace(extents=(0, 0, *image.size), args=arguments)]
        values = np.asarray(image) >> 16 - stream.precision  # Pillow scales to 16 bits
    zero = 1 << (stream.precision - 1) if stream.signed else 0  # and makes signed unsigned
    # The wavelet overshoots at edges, and a value past the stored bits would wrap around.
    values.clip(zero + layout.lowest, zero + layout.highest, out=values)
    values -= np.uint16(zero)
    return np.asarray(values, np.uint16)


def _inspect(data: bytes) -> _Stream:
    """Read the main header, and check that every tile-part is whole, which decoders do not."""
    width, height, left, top, tile_width, tile_height = struct.unpack_from(">6L", data, 8)
    components, depth = struct.unpack_from(">HB", data, 40)
    position, levels, tiles = 2, 0, set()
    for _ in range(limits.FRAGMENTS):
        if data[position : position + 2] == _END:
            break
        if position + 12 > len(data):
            raise cut_short()
        marker, length, tile, part_length = struct.unpack_from(">HHHL", data, position)
        if marker == _TILE_PART:
            tiles.add(tile)
            position = position + part_length if part_length else data.rindex(_END, position)
        elif tiles:
            raise Refusal("damaged_pixels", "The JPEG 2000 stream is damaged.")
        else:
            levels = data[position + 9] if marker == _CODING_STYLE else levels
            position += 2 + length
    else:
        raise Refusal("too_large", f"The image is in more than {limits.FRAGMENTS:,} fragments.")
    if len(tiles) < -(-(width - left) // tile_width) * -(-(height - top) // tile_height):
        raise cut_short()
    return _Stream(
        rows=height - top,
        columns=width - left,
        components=components,
        at_origin=left == top == 0,
        precision=(depth & 0x7F) + 1,
        signed=depth > 0x7F,
        levels=levels,
    )
