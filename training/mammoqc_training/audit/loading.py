"""Getting a listed file to where the reader can have it: a local path, or bytes."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from io import BytesIO
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from mammoqc.reading import FileBytes
from mammoqc.reading.refusal import Refusal, refusing
from mammoqc_training.audit import archives
from mammoqc_training.audit.journal import File
from mammoqc_training.audit.s3 import S3, SCHEME

Load = Callable[[], Path | FileBytes]  # raises a Refusal; any thread may call it


def loaders(files: Iterable[File], s3: S3) -> Iterator[tuple[File, Load]]:
    """An archive's members are read here, in order. Other files wait for their `Load`."""
    for archive, group in groupby(files, lambda file: file.archive):
        if archive:
            yield from _from_archive(archive, group, s3)
        else:
            yield from ((file, partial(_load, file.name, s3)) for file in group)


def open_file(name: str, s3: S3) -> AbstractContextManager[BinaryIO]:
    if name.startswith(SCHEME):
        return s3.open(name)
    if Path(name).exists() and not Path(name).is_file():  # opening a pipe would wait for ever
        raise Refusal("unreadable_file", "The path is not a regular file.")
    return Path(name).open("rb")


def damage_refused() -> AbstractContextManager[None]:
    return refusing("truncated", "The packed data is damaged or cut short.")


def _from_archive(name: str, files: Iterable[File], s3: S3) -> Iterator[tuple[File, Load]]:
    with ExitStack() as opened:
        read = None
        for file in files:
            try:
                with damage_refused():
                    if read is None:
                        stream = opened.enter_context(open_file(name, s3))
                        read = opened.enter_context(archives.reader(name, stream))
                    load: Load = partial(_unzipped, file.name, read(file.position, file.size))
            except Refusal as refusal:
                load = partial(_refuse, refusal)
            yield file, load


def _load(name: str, s3: S3) -> Path | FileBytes:
    if not (name.startswith(SCHEME) or _is_gzipped(name)):
        return Path(name)
    with refusing("unreadable_file", "The transfer broke off."), open_file(name, s3) as file:
        content = archives.read_to_limit(file)
    return _unzipped(name, content)


def _unzipped(name: str, content: bytes) -> FileBytes:
    if archives.is_archive(name):
        raise Refusal("not_an_image", "An archive in an archive is not read. Unpack the outer one.")
    if not _is_gzipped(name):
        return FileBytes(content, PurePosixPath(name).suffix)
    with damage_refused(), gzip.GzipFile(fileobj=BytesIO(content)) as file:
        return FileBytes(archives.read_to_limit(file), PurePosixPath(name[:-3]).suffix)


def _is_gzipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def _refuse(refusal: Refusal) -> FileBytes:
    raise refusal
