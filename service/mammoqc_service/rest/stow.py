"""One STOW-RS request: each part goes to disk as it arrives, and is stored or fails by itself."""

import threading
from dataclasses import dataclass
from enum import IntEnum

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from mammoqc_service.dicom.identity import Identity, identity_of
from mammoqc_service.errors import TooLarge, Unavailable
from mammoqc_service.pipeline.intake import Incoming, Intake, Origin
from mammoqc_service.runtime import logs
from mammoqc_service.settings import MB
from mammoqc_service.spool.folder import disk_errors

MOST_PARTS = 10_000
_BETWEEN_PARTS_BYTES = 1 << 20  # headers, preamble and epilogue
_parsing = threading.Semaphore(4)  # caps the memory that headers take


class Failure(IntEnum):
    """Failure Reason (0008,1197), from the ranges of PS3.18 table I.2-2."""

    PROCESSING = 0x0110
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000
    OTHER_STUDY = 0xC409
    TOO_LARGE = 0xC413


class RequestTooLong(Exception):
    """The rest of the request is not read."""


@dataclass(frozen=True)
class Part:
    identity: Identity
    failure: Failure | None = None


class Store:
    """Without a `boundary`, the whole body is the one part."""

    def __init__(
        self, intake: Intake, origin: Origin, study: str | None, boundary: bytes | None
    ) -> None:
        self.parts: list[Part] = []
        self._intake, self._origin, self._study = intake, origin, study
        self._incoming: Incoming | None = None
        self._failed: Part | None = None
        self._size = self._between = 0
        self._ended = False
        self._parser = None
        if boundary:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_data": lambda data, start, end: self._add(data[start:end]),
                    "on_part_end": self._end_part,
                    "on_end": self._end,
                },
            )

    def write(self, data: bytes) -> None:
        if self._parser is None:
            self._add(data)
            return
        self._between += len(data)
        self._parser.write(data)
        if self._between > _BETWEEN_PARTS_BYTES:
            raise FormParserError

    def finish(self) -> None:
        """A part that no boundary follows may be cut short, so it is not stored."""
        if self._parser is None and self._size:
            self._end_part()
        elif not (self._ended and self.parts):
            raise FormParserError

    def close(self) -> None:
        if self._incoming:
            self._incoming.close()
            self._incoming = None

    def _add(self, data: bytes) -> None:
        self._size, self._between = self._size + len(data), 0
        if self._failed is None:
            try:
                self._incoming = self._incoming or Incoming(self._intake.storage)
                self._incoming.write(data)
            except (Unavailable, TooLarge) as error:
                self._failed = Part(self._identity_so_far(), self._refuse_for(error))
                self.close()
        elif self._size > 2 * self._intake.storage.settings.max_image_mb * MB:
            self.parts.append(self._failed)
            raise RequestTooLong

    def _end_part(self) -> None:
        if len(self.parts) >= MOST_PARTS:
            self._refuse("too_large", Failure.TOO_LARGE)
            raise RequestTooLong
        self.parts.append(self._failed or self._store())
        self.close()
        self._failed, self._size = None, 0

    def _end(self) -> None:
        self._ended = True

    def _store(self) -> Part:
        identity = Identity()
        try:
            identity = self._identity()
            if not (self._incoming and identity.instance):
                return Part(identity, self._refuse("unreadable", Failure.CANNOT_UNDERSTAND))
            if self._study not in (None, identity.study):
                return Part(identity, self._refuse("other_study", Failure.OTHER_STUDY))
            self._intake.accept(self._incoming, self._origin)
        except Unavailable as error:
            return Part(identity, self._refuse_for(error))
        except Exception as error:
            logs.failure("store_failed", error, route="dicomweb")
            return Part(identity, Failure.PROCESSING)
        return Part(identity)

    def _identity(self) -> Identity:
        with _parsing, disk_errors():
            return identity_of(self._incoming.complete()) if self._incoming else Identity()

    def _identity_so_far(self) -> Identity:
        try:
            return self._identity()
        except Unavailable:
            return Identity()

    def _refuse_for(self, error: Unavailable | TooLarge) -> Failure:
        if isinstance(error, TooLarge):
            return self._refuse("too_large", Failure.TOO_LARGE)
        return self._refuse(error.cause, Failure.OUT_OF_RESOURCES, error=str(error))

    def _refuse(self, cause: str, failure: Failure, **fields: object) -> Failure:
        self._intake.storage.count_refusal("dicomweb", cause)
        logs.warning("refused", route="dicomweb", cause=cause, **fields)
        return failure
