"""From the user's sources to one shard's files, each with a version that changes when it does."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from mammoqc.files import CACHE_ENDING, OVERLAY_ENDING, REPORT_NOTICE, is_litter
from mammoqc.inference.batching import map_ahead
from mammoqc.reading import limits
from mammoqc.reading.refusal import Refusal
from mammoqc_training.audit import archives
from mammoqc_training.audit.archives import Member, is_archive, is_zip
from mammoqc_training.audit.journal import File, Journal
from mammoqc_training.audit.lists import IN_ARCHIVE, Naming, Tags, absolute, is_list, read_list
from mammoqc_training.audit.loading import damage_refused, open_file
from mammoqc_training.audit.s3 import CONNECTIONS, S3, SCHEME


class _Found(NamedTuple):
    """A file that is in no archive."""

    name: str
    tags: Tags
    version: str | Refusal | None = None  # None until it is looked up
    chosen: dict[str, Tags] | None = None  # the members that a list names, if not the whole archive


class Lister:
    def __init__(self, journal: Journal, naming: Naming, s3: S3) -> None:
        self._journal, self._shard, self._naming, self._s3 = journal, journal.shard, naming, s3

    def files(self, sources: Sequence[str]) -> Iterator[File]:
        # A zip's members are shared among the shards. A tar can only be read from its start.
        own = (f for f in self._found(sources) if is_zip(f.name) or self._shard.has(f.name))
        for found in self._with_versions(own):
            for file in self._files_in(found):
                if not is_zip(found.name) or self._shard.has(file.name):
                    yield file

    def _found(self, sources: Sequence[str]) -> Iterator[_Found]:
        chosen: dict[str, dict[str, Tags]] = defaultdict(dict)
        for source in sources:
            listed = is_list(source)
            for name, tags in (
                read_list(source, self._naming) if listed else [(absolute(source), Tags())]
            ):
                archive, _, member = name.partition(IN_ARCHIVE)
                if member and is_archive(archive):
                    chosen[archive][member] = tags
                elif not name.startswith(SCHEME):
                    yield from _walk(name, tags)
                elif listed and not name.endswith("/"):
                    yield _Found(name, tags)
                else:
                    yield from self._objects(name, tags)
        yield from (_Found(name, Tags(), chosen=members) for name, members in chosen.items())

    def _objects(self, url: str, tags: Tags) -> Iterator[_Found]:
        name = None
        for name, version in self._s3.objects(url):
            if not _is_passed_over(name[len(url) :]):
                yield _Found(name, tags, version)
        if name is None:
            yield _Found(url, tags, Refusal("unreadable_file", "S3 has no object under this name."))

    def _with_versions(self, files: Iterable[_Found]) -> Iterator[_Found]:
        for remote, some in groupby(files, lambda f: not f.version and f.name.startswith(SCHEME)):
            each = partial(map_ahead, threads=CONNECTIONS) if remote else map
            yield from each(self._with_version, some)

    def _with_version(self, found: _Found) -> _Found:
        if found.version:
            return found
        try:
            if found.name.startswith(SCHEME):
                return found._replace(version=self._s3.version(found.name))
            status = os.stat(found.name)  # noqa: PTH116
            return found._replace(version=f"{status.st_size} {status.st_mtime_ns}")
        except OSError as error:
            return found._replace(version=_unreadable("file", error))
        except Refusal as refusal:
            return found._replace(version=refusal)

    def _files_in(self, found: _Found) -> Iterator[File]:
        name, tags, version, chosen = found
        members: list[Member] = []
        refusal = version if isinstance(version, Refusal) else None
        if isinstance(version, str):
            if not is_archive(name):
                yield self._file(name, tags)._replace(version=version)
                return
            members, refusal = self._members(name, version)

        # Of two members with one name, the later one counts, as when the archive is unpacked.
        named = {member.name.removeprefix("./"): member for member in members}
        for inner in chosen or (inner for inner in named if not _is_passed_over(inner)):
            file = self._file(name + IN_ARCHIVE + inner, chosen[inner] if chosen else tags)
            if member := named.get(inner):
                yield file._replace(
                    version=f"{member.size} {member.checksum or version}",
                    refusal=_refusal_of(member),
                    archive=name,
                    position=member.position,
                    size=member.size,
                )
            else:
                missing = Refusal("unreadable_file", "The archive holds no such file.")
                yield file._replace(refusal=refusal or missing)
        if not chosen and (refusal or not named):
            empty = Refusal("empty_file", "The archive holds no file.")
            yield self._file(name, tags)._replace(refusal=refusal or empty)

    def _file(self, name: str, tags: Tags) -> File:
        return File(name, self._naming.with_patterns(name, tags))

    def _members(self, name: str, version: str) -> tuple[list[Member], Refusal | None]:
        """Those before any damage. They are remembered, as a tar must be unpacked to list it."""
        if (members := self._journal.members(name, version)) is not None:
            return members, None
        members = []
        try:
            with damage_refused(), open_file(name, self._s3) as file:
                members.extend(archives.members(name, file))
        except Refusal as refusal:
            return [] if refusal.code == "too_large" else members, refusal
        self._journal.remember_members(name, version, members)
        return members, None


def _walk(path: str, tags: Tags, above: frozenset[str] = frozenset()) -> Iterator[_Found]:
    """Unlike `find_files`, this gives each link a row: one in two splits is a leak to be found."""
    if not os.path.isdir(path):  # noqa: PTH112
        yield _Found(path, tags)
        return
    if (real := os.path.realpath(path)) in above:
        return
    try:
        with os.scandir(path) as scan:
            entries = {entry.name: _is_folder(entry) for entry in scan}
    except OSError as error:
        yield _Found(path, tags, _unreadable("folder", error))
        return
    if above and REPORT_NOTICE in entries:
        return
    for name, is_folder in sorted(entries.items()):
        if not _is_passed_over(name):
            inner = f"{path.rstrip('/')}/{name}"
            yield from _walk(inner, tags, above | {real}) if is_folder else [_Found(inner, tags)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):  # a link that cannot be followed gets its row as a file
        return entry.is_dir()
    return False


def _is_passed_over(relative: str) -> bool:
    parts = [part for part in relative.split("/") if part not in (".", "..")]
    return any(is_litter(part) or part.endswith((OVERLAY_ENDING, CACHE_ENDING)) for part in parts)


def _refusal_of(member: Member) -> Refusal | None:
    try:
        limits.check_bytes(member.size)
    except Refusal as refusal:
        return refusal
    return Refusal("unsupported_encoding", member.obstacle) if member.obstacle else None


def _unreadable(thing: str, error: OSError) -> Refusal:
    return Refusal("unreadable_file", f"Cannot read the {thing}: {error.strerror}.")
