"""What `score` takes. An image in memory becomes the bytes of a file, so one reader sees all."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

from mammoqc.errors import MammoqcError
from mammoqc.files import find_files
from mammoqc.reading import FileBytes, limits

Image: TypeAlias = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Dataset | NDArray[Any]
)
_CHANNELS = (1, 3, 4)


def as_file(image: object) -> Path | FileBytes:
    match image:
        case str() | os.PathLike():
            return Path(os.fsdecode(image))
        case bytes() | bytearray() | memoryview():
            return FileBytes(bytes(image[: limits.FILE_BYTES + 1]))
        case Dataset():
            return FileBytes(_encode_dataset(image))
        case np.ndarray():
            return FileBytes(_encode_array(image))
    if hasattr(image, "read"):
        return _read_stream(image)
    raise MammoqcError(
        f"Cannot score an object of type {type(image).__name__}. "
        "Give a path, bytes, a binary file object, a pydicom Dataset or a NumPy array."
    )


def each_file(sources: Sequence[Any]) -> Iterator[tuple[Any, Path | FileBytes]]:
    """Each image in `sources`, as a file. Beside it is its path, or else the object as given."""
    if all(isinstance(source, str | os.PathLike) for source in sources):
        return ((path, path) for path in find_files(Path(os.fsdecode(s)) for s in sources))
    return (pair for source in sources for pair in _files_of(source))


def _files_of(source: Any) -> Iterator[tuple[Any, Path | FileBytes]]:
    for image in source if _is_collection(source) else [source]:
        file = as_file(image)
        if isinstance(file, FileBytes):
            yield image, file
        else:
            # A missing file is given too, so that the results stay in step with the caller's list.
            paths = find_files([file]) if os.path.isdir(file) else [file]  # noqa: PTH112
            yield from ((path, path) for path in paths)


def _is_collection(source: object) -> bool:
    if isinstance(source, np.ndarray):
        return source.ndim == 1 and source.dtype.kind in "OUT"  # a table's column of paths
    # A table or a mapping would give its keys, and each would be taken for a missing file.
    not_of_images = isinstance(source, Mapping) or hasattr(source, "columns")
    one_image = isinstance(source, str | bytes | bytearray | memoryview | Dataset)
    return isinstance(source, Iterable) and not (
        not_of_images or one_image or hasattr(source, "read")
    )


def _read_stream(stream: Any) -> FileBytes:
    """From the start, because a caller has often looked at the header already."""
    content = io.BytesIO()
    try:
        if hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)
        while content.tell() <= limits.FILE_BYTES and (chunk := stream.read(1 << 20)):
            content.write(chunk)
    except (TypeError, UnicodeDecodeError):
        raise MammoqcError('The file object gives no bytes. Open it with mode "rb".') from None
    except (OSError, ValueError, EOFError) as error:
        raise MammoqcError(f"Cannot read the file object: {error}") from None
    return FileBytes(content.getvalue(), PurePath(str(getattr(stream, "name", ""))).suffix)


def _encode_dataset(given: Dataset) -> bytes:
    content = io.BytesIO()
    try:
        ds = given[0x00080000:]  # a copy, without the groups that a file's data set may not hold
        ds.preamble = bytes(128)
        ds.file_meta = FileMetaDataset(dict(getattr(given, "file_meta", {}).items()))
        if not ds.file_meta.get("TransferSyntaxUID"):
            big_endian = given.original_encoding[1] is False
            syntax = uid.ExplicitVRBigEndian if big_endian else uid.ImplicitVRLittleEndian
            ds.file_meta.TransferSyntaxUID = syntax
        dcmwrite(content, ds)
    except Exception as error:  # its text may quote a value, and so name a patient
        raise MammoqcError(
            f"pydicom cannot encode the Dataset ({type(error).__name__}). "
            "Its save_as method names the element."
        ) from None
    return content.getvalue()


def _encode_array(pixels: NDArray[Any]) -> bytes:
    if pixels.ndim == 3 and pixels.shape[0] in _CHANNELS and pixels.shape[2] not in _CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))):
        raise MammoqcError(
            f"An array of shape {pixels.shape} is not one image. Give rows by columns, with or "
            "without 1, 3 or 4 channels. For a batch, use score_all(list(batch))."
        )
    if pixels.dtype.kind not in "uif":
        raise MammoqcError(f"An array of {pixels.dtype} is no image. Give integers or floats.")
    if pixels.shape[0] * pixels.shape[1] > limits.PIXELS:
        raise MammoqcError(f"The array has more than {limits.PIXELS:,} pixels.")
    if pixels.ndim == 3 and pixels.dtype != np.uint8:
        if not all(np.array_equal(pixels[..., 0], pixels[..., c], True) for c in (1, 2)):
            raise MammoqcError("The array's channels differ. Give one channel, or 8-bit colour.")
        pixels = pixels[..., 0]
    # TIFF is read in these four types.
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32) if pixels.dtype.kind == "f" else _as_int32(pixels)
    return bytes(imagecodecs.tiff_encode(np.ascontiguousarray(pixels)))


def _as_int32(pixels: NDArray[Any]) -> NDArray[np.int32]:
    """Values past 16 bits stay past them, for the reader to refuse."""
    return np.asarray(pixels.astype(np.float32).clip(-(1 << 20), 1 << 20), np.int32)
