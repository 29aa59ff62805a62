"""From the Pixel Data element to stored values."""

import struct
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
from pydicom import uid

from mammoqc.reading import jpeg, jpeg2000, limits
from mammoqc.reading.attributes import number
from mammoqc.reading.container import UNDEFINED_LENGTH, Container, PixelElement
from mammoqc.reading.layout import Layout, Stored
from mammoqc.reading.refusal import Refusal, cut_short, wrong_size

_JPEG = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
_JPEG_2000 = (
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)
TRANSFER_SYNTAXES = (*uid.UncompressedTransferSyntaxes, *_JPEG, *_JPEG_2000, uid.RLELossless)
_LOSSY = (
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
)

_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


def decode(
    container: Container, element: PixelElement, layout: Layout, *, may_reduce: bool
) -> tuple[Stored, int]:
    """The stored values (RGB if in colour), and the step at which they sample the image."""
    stored, step = _decode(container, element, layout, may_reduce=may_reduce)
    # A lossy codec overshoots at edges, and the overshoot outlasts a change of transfer syntax.
    # Without loss, the bits above the stored ones may hold an overlay, and are ignored later.
    lossy = container.syntax in _LOSSY or number(container.dataset, "LossyImageCompression", 0)
    if lossy and not layout.signed and not layout.low_bit and stored.max() > layout.highest:
        stored = np.minimum(stored, layout.highest)
    return stored, step


def _decode(
    container: Container, element: PixelElement, layout: Layout, *, may_reduce: bool
) -> tuple[Stored, int]:
    container.seek_pixels(element)
    if element.length != UNDEFINED_LENGTH:  # also in files decompressed but not relabelled
        return _as_rgb(_native(container, element, layout), layout), 1
    data = _join_fragments(container.stream)
    if container.syntax == uid.RLELossless:
        return _as_rgb(_run_lengths(data, layout), layout), 1
    if data.startswith(jpeg.START):
        stored, is_rgb = jpeg.decode(data, layout)
        return stored if is_rgb else _as_rgb(stored, layout), 1
    stored, step = jpeg2000.decode(data, layout, may_reduce=may_reduce)
    return _as_rgb(stored, layout), step


def _native(container: Container, element: PixelElement, layout: Layout) -> Stored:
    subsampled = layout.samples == 3 and layout.photometric == "YBR_FULL_422"
    size = layout.rows * layout.columns * (2 if subsampled else layout.samples)
    size *= layout.dtype.itemsize
    if not size <= element.length <= size * 1.01 + 256:  # some writers pad to a block
        raise cut_short() if element.length < size else wrong_size()
    swapped = not container.little_endian and (layout.bits_allocated == 16 or element.vr == "OW")
    data = container.stream.read(size + size % 2)
    if len(data) < size:
        raise cut_short()
    raw = np.frombuffer(data, np.uint16).byteswap() if swapped else np.frombuffer(data, np.uint8)
    values = raw.view(np.uint8)[:size].view(layout.dtype)
    if subsampled:  # Y Y Cb Cr
        values = values.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
    elif layout.planar:
        values = values.reshape(layout.samples, -1).T
    return values.reshape(layout.shape)


def _join_fragments(stream: BinaryIO) -> bytes:
    fragments: list[bytes] = []
    while (head := stream.read(8))[:4] != _END_OF_ITEMS:
        if len(head) < 8:
            raise cut_short()
        length = int.from_bytes(head[4:], "little")
        if head[:4] != _ITEM or length > limits.FILE_BYTES:
            raise Refusal("damaged_pixels", "The fragments of the pixel data are damaged.")
        if len(fragments) > limits.FRAGMENTS:
            raise Refusal("too_large", f"The image is in more than {limits.FRAGMENTS:,} fragments.")
        fragments.append(stream.read(length))
    return b"".join(fragments[1:])  # the first is the offset table


def _run_lengths(data: bytes, layout: Layout) -> Stored:
    """RLE has one PackBits segment for each byte of each sample, the most significant first."""
    count, *offsets = struct.unpack_from("<16L", data)
    depth, size = layout.dtype.itemsize, layout.rows * layout.columns
    if count != layout.samples * depth:
        raise wrong_size()
    planes = []
    for start, end in zip(offsets[:count], [*offsets[1:count], len(data)], strict=True):
        plane = imagecodecs.packbits_decode(data[start:end], out=size + 256)
        if len(plane) < size:
            raise cut_short()
        planes.append(np.frombuffer(plane, np.uint8, size).reshape(layout.rows, layout.columns))
    little_endian = [
        planes[i + depth - 1 - b] for i in range(0, count, depth) for b in range(depth)
    ]
    return cv2.merge(little_endian).view(layout.dtype).reshape(layout.shape)


def _as_rgb(stored: Stored, layout: Layout) -> Stored:
    if layout.samples == 3 and layout.photometric.startswith("YBR_FULL"):
        return cv2.cvtColor(np.ascontiguousarray(stored[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    return stored
