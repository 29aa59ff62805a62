"""Where image files are kept between their arrival and the end of their retention."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from mammoqc_service.settings import Settings
from mammoqc_service.spool.folder import FolderSpool, disk_errors


class Spool(Protocol):
    """Every method raises Unavailable while the spool cannot be reached."""

    incoming: Path  # a folder for files on their way in or out

    def put(self, key: str, path: Path) -> None:
        """Take over a file from `incoming`. It is durable on return."""

    def fetch(self, key: str) -> AbstractContextManager[Path]:
        """A path that is valid inside the block. Raises FileLost if the file is missing."""

    def has(self, key: str) -> bool: ...

    def delete(self, key: str) -> None:
        """A file that is gone already is no error."""

    def listing(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        """Keys, with the time of writing."""


def open_spool(settings: Settings) -> Spool:
    if settings.spool and settings.spool.startswith("s3://"):
        from mammoqc_service.spool.s3 import S3Spool  # boto3 is optional

        return S3Spool(settings.spool, settings.s3_endpoint_url, settings.data_dir / "incoming")
    return FolderSpool(Path(settings.spool or settings.data_dir / "spool"))


def put_marker(spool: Spool, key: str, text: str) -> None:
    with disk_errors(), TemporaryDirectory(dir=spool.incoming) as folder:
        marker = Path(folder, key)
        marker.write_text(text)
        spool.put(key, marker)
