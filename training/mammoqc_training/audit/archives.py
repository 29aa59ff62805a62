"""Listing and reading zip and tar archives. Members go to memory, and never to a path."""

import bz2
import gzip
import lzma
import os
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any, NamedTuple, cast

from mammoqc.reading import limits
from mammoqc.reading.refusal import Refusal

MOST_MEMBERS = 1_000_000
MOST_EXPANSION = 200  # of an archive that unpacks to more than FREE_BYTES
FREE_BYTES = 1 << 30
MOST_INDEX_BYTES = 128 << 20  # of a zip's directory, or of all the names in a tar
MOST_TAR_HEADER_BYTES = 1 << 20
_CHUNK = 1 << 20
_TAR_OPENERS: dict[str, Callable[[IO[bytes]], AbstractContextManager[Any]]] = {
    ".tar": nullcontext,
    **dict.fromkeys([".tar.gz", ".tgz"], gzip.open),
    **dict.fromkeys([".tar.bz2", ".tbz2"], bz2.open),
    **dict.fromkeys([".tar.xz", ".txz"], lzma.open),
}
_ENDINGS = (".zip", *_TAR_OPENERS)


class Member(NamedTuple):
    name: str
    position: int  # its number in a zip, or the offset of its data in a tar
    size: int
    checksum: int | None = None  # a tar has none
    obstacle: str | None = None  # why it cannot be read


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ENDINGS)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def members(name: str, file: IO[bytes]) -> Iterator[Member]:
    """Raises a Refusal as soon as the archive passes a limit, or is found to be cut short."""
    most_bytes = max(FREE_BYTES, MOST_EXPANSION * file.seek(0, os.SEEK_END))
    file.seek(0)
    unpacked = names = 0
    for count, member in enumerate(
        _zip_members(file) if is_zip(name) else _tar_members(name, file)
    ):
        unpacked, names = unpacked + member.size, names + len(member.name)
        if count >= MOST_MEMBERS or names > MOST_INDEX_BYTES:
            raise _too_many()
        if unpacked > most_bytes:
            raise Refusal(
                "too_large", f"The archive unpacks to more than {MOST_EXPANSION} times its size."
            )
        if not member.name.endswith("/"):
            yield member


@contextmanager
def reader(name: str, file: IO[bytes]) -> Iterator[Callable[[int, int], bytes]]:
    """Gives a member's content from its position and size. Ask in the order of the positions."""
    if is_zip(name):
        with _open_zip(file) as archive:

            def from_zip(position: int, size: int) -> bytes:
                with archive.open(archive.infolist()[position]) as member:
                    return read_to_limit(member)

            yield from_zip
    else:
        with _open_tar(name, file) as stream:

            def from_tar(position: int, size: int) -> bytes:
                stream.seek(position)
                return bytes(stream.read(size))

            yield from_tar


def read_to_limit(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        limits.check_bytes(size := size + len(chunk))
    return b"".join(chunks)


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    with _open_zip(file) as archive:
        for position, entry in enumerate(archive.infolist()):
            obstacle = None
            if entry.flag_bits & 1:
                obstacle = "The file is encrypted. Unpack the archive with its password."
            elif stat.S_ISLNK(entry.external_attr >> 16):
                obstacle = "The archive holds a link here, and no file."
            elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile cannot bound what the other methods unpack to.
                obstacle = "Of a zip's compression methods, only Deflate is read. Unpack it."
            name = entry.filename.replace("\\", "/")
            yield Member(name, position, entry.file_size, entry.CRC, obstacle)


def _tar_members(name: str, file: IO[bytes]) -> Iterator[Member]:
    with _open_tar(name, file) as stream:
        headers = _ShortReads(stream, MOST_TAR_HEADER_BYTES)
        with tarfile.TarFile(fileobj=cast(IO[bytes], headers)) as archive:
            while entry := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                if entry.size < 0:
                    raise tarfile.ReadError
                plain = entry.isreg() and not entry.issparse()
                obstacle = None if plain else "The archive holds a link or a special file here."
                path = f"{entry.name}/" if entry.isdir() else entry.name
                yield Member(path, entry.offset_data, entry.size, None, obstacle)
        if headers.last != bytes(tarfile.BLOCKSIZE):  # tarfile takes a bad header for the end
            raise tarfile.ReadError


def _open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    return zipfile.ZipFile(cast(IO[bytes], _ShortReads(file, MOST_INDEX_BYTES)))


def _open_tar(name: str, file: IO[bytes]) -> AbstractContextManager[Any]:
    return next(opener for end, opener in _TAR_OPENERS.items() if name.lower().endswith(end))(file)


def _too_many() -> Refusal:
    return Refusal(
        "too_large",
        f"The archive has more than {MOST_MEMBERS:,} entries, or too long an index. Split it.",
    )


class _ShortReads:
    """zipfile and tarfile read an index in one piece, however long it claims to be."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        self._file, self._most_bytes = file, most_bytes
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.last = b""

    def read(self, size: int = -1) -> bytes:
        if size > self._most_bytes:
            raise _too_many()
        data = self._file.read(size)
        self.last = data[: tarfile.BLOCKSIZE]
        return data
