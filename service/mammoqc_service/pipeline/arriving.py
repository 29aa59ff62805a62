"""Work on a large file while the rest of it still arrives, so that its sender waits less."""

import ctypes
import hashlib
from contextlib import suppress
from io import BytesIO

from mammoqc.reading.container import UNDEFINED_LENGTH, Container, PixelElement

_HEAD_BYTES = 1 << 18
_LIBC, _SYNC_FILE_RANGE_WRITE = ctypes.CDLL(None), 2


class PixelHash:
    """Hashes uncompressed pixel data that begins within `_HEAD_BYTES` of a longer file."""

    def __init__(self) -> None:
        self._head, self._position = bytearray(), 0
        self._pixels: PixelElement | None = None
        self._hash = hashlib.sha256()

    def add(self, data: bytes) -> None:
        if self._position == 0:
            self._head += data
            if len(self._head) < _HEAD_BYTES:
                return
            data, self._head = bytes(self._head), bytearray()
            self._pixels = _uncompressed_pixels(data[:_HEAD_BYTES])
        if self._pixels:
            start = self._pixels.offset - self._position
            self._hash.update(memoryview(data)[max(start, 0) : max(start + self._pixels.length, 0)])
        self._position += len(data)

    def digest_of(self, pixels: PixelElement) -> str | None:
        """After the file's last byte. None unless this is the pixel data that was hashed."""
        return self._hash.hexdigest() if pixels == self._pixels else None


def begin_writing_out(descriptor: int) -> None:
    """Returns at once. The later `fsync` has less to wait for, and still reports any error."""
    with suppress(AttributeError):  # only Linux has it
        whole_file = ctypes.c_int64(0), ctypes.c_int64(0)
        _LIBC.sync_file_range(descriptor, *whole_file, _SYNC_FILE_RANGE_WRITE)


def _uncompressed_pixels(head: bytes) -> PixelElement | None:
    dicom = Container(stream := BytesIO(head))
    plain = dicom.pixels and dicom.stream is stream and dicom.pixels.length != UNDEFINED_LENGTH
    return dicom.pixels if plain else None
