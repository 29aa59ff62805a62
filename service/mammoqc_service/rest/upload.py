"""Streams a request's file to disk, be it the body or the one file of a form."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from mammoqc_service.errors import TooLarge
from mammoqc_service.pipeline.intake import Incoming
from mammoqc_service.settings import MB, Settings

_FORM_BYTES = 1 << 16  # all of a form but its file

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
BODY_SCHEMA = {
    "requestBody": {
        "required": True,
        "description": "One DICOM, PNG, JPEG, TIFF or PGM file, told apart by its content",
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/dicom": {"schema": _FILE},
        },
    }
}


async def receive(request: Request, incoming: Incoming, settings: Settings) -> None:
    if int(request.headers.get("content-length", 0)) > settings.max_image_mb * MB + _FORM_BYTES:
        raise TooLarge(f"the image is larger than {settings.max_image_mb} MB")
    kind, options = parse_options_header(request.headers.get("content-type"))
    try:
        form = _Form(options.get(b"boundary"), incoming) if kind.startswith(b"multipart/") else None
        async for chunk in chunks(request, settings.idle_seconds):
            await run_in_threadpool((form or incoming).write, chunk)
        if form and not form.ended:
            raise FormParserError
    except FormParserError:
        raise HTTPException(400, "The multipart body is malformed or cut short.") from None
    if not incoming.size:
        raise HTTPException(400, "The request holds no file, or an empty one.")


async def chunks(request: Request, idle_seconds: float) -> AsyncIterator[bytes]:
    stream = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), idle_seconds):
            yield chunk
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body stopped arriving.", {"Connection": "close"}) from None


class _Form:
    """Passes on the part that is a file, whatever its name, and ignores plain fields."""

    def __init__(self, boundary: bytes | None, incoming: Incoming) -> None:
        if not boundary:
            raise FormParserError
        self._incoming, self._headers = incoming, bytearray()
        self._in_file = self._had_file = self.ended = False
        self._size = 0
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_value": lambda data, start, end: self._headers.extend(data[start:end]),
                "on_headers_finished": self._begin,
                "on_part_data": self._data,
                "on_end": self._end,
            },
        )

    def write(self, data: bytes) -> None:
        self._size += len(data)
        self._parser.write(data)
        if self._size - self._incoming.size > _FORM_BYTES:
            raise HTTPException(400, "The form is large, but not by a file. Give it a file name.")

    def _begin(self) -> None:
        marks = (b"filename=", b"filename*=", b'name="file"', b"application/dicom")
        self._in_file = any(mark in self._headers for mark in marks)
        if self._in_file and self._had_file:
            raise HTTPException(400, "Send one file in each request.")
        self._had_file |= self._in_file

    def _data(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._incoming.write(data[start:end])

    def _end(self) -> None:
        self.ended = True
