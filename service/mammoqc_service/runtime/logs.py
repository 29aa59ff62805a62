"""One JSON object a line, on standard error, with no patient data.

Libraries quote header values in their messages, warnings and exceptions. So the two DICOM
libraries are silenced, other libraries' messages are logged without their arguments, and an
exception is logged as its type and frames.
"""

import json
import logging
import threading
import traceback
import warnings
from datetime import UTC, datetime
from pathlib import Path

from mammoqc.errors import MammoqcError

_logger = logging.getLogger("mammoqc_service")


def debug(event: str, **fields: object) -> None:
    _logger.debug(event, extra={"fields": fields})


def info(event: str, **fields: object) -> None:
    _logger.info(event, extra={"fields": fields})


def warning(event: str, **fields: object) -> None:
    _logger.warning(event, extra={"fields": fields})


def failure(event: str, error: BaseException, **fields: object) -> None:
    level = logging.WARNING if isinstance(error, MammoqcError) else logging.ERROR
    _logger.log(level, event, exc_info=error, extra={"fields": fields})


def configure(role: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json(role))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    _logger.setLevel(level.upper())
    for library in ("pydicom", "pynetdicom", "python_multipart"):
        logging.getLogger(library).propagate = False
        logging.getLogger(library).handlers = [logging.NullHandler()]
    warnings.simplefilter("ignore")
    threading.excepthook = lambda died: _logger.error("thread_died", exc_info=died.exc_value)


class _Json(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "pid": record.process,
        }
        if record.name == _logger.name:
            line |= {"event": record.msg, **getattr(record, "fields", {})}
        else:
            template = record.msg.strip() if isinstance(record.msg, str) else None
            line |= {"event": "library", "logger": record.name, "message": template}
        if record.exc_info and (error := record.exc_info[1]):
            line |= _describe(error)
        return json.dumps(line, default=str)


def _describe(error: BaseException) -> dict[str, object]:
    if isinstance(error, MammoqcError):
        return {"error": str(error)}
    frames = traceback.extract_tb(error.__traceback__)[-12:]
    return {
        "error": type(error).__name__,
        "frames": [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames],
    }
