"""Why the service refuses an image or a request."""

from typing import Literal

from mammoqc.errors import MammoqcError

Cause = Literal["database", "spool", "disk", "backlog"]


class Unavailable(MammoqcError):
    """A temporary fault: the sender should keep the image and try again."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class TooLarge(MammoqcError):
    """Sending it again will not help."""


class FileLost(Exception):
    """The spool can be reached, and the file is not in it."""
