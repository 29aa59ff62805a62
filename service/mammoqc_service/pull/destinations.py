"""Where fetched images go: into a folder, or to a running service."""

import os
import re
import ssl
import time
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

import httpx

from mammoqc.errors import MammoqcError
from mammoqc.progress import say
from mammoqc_service.pull.pace import Outage, RetryPolicy

_REFERENCED_SOP_SEQUENCE = b'"00081199"'


class Refused(Exception):
    """This image will not be taken, but others may."""


class Destination(Protocol):
    """Studies and images are named by their digests."""

    name: str

    def put(self, study: str, image: str, file: Path) -> None:
        """Return once the image is durable."""

    def still_has(self, study: str, image: str) -> bool: ...


class Folder:
    name = "folder"  # and not its path, so that it can be moved

    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def put(self, study: str, image: str, file: Path) -> None:
        """By renaming, so that training never meets half a file."""
        path = self._path(study, image)
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        with file.open("r+b") as written:
            os.fsync(written.fileno())
        file.replace(path)

    def still_has(self, study: str, image: str) -> bool:
        return self._path(study, image).is_file()

    def _path(self, study: str, image: str) -> Path:
        return self._root / study[:2] / study / f"{image}.dcm"


class Service:
    """By STOW-RS at bulk priority. No proxy is used and no redirect followed."""

    def __init__(
        self, url: str, token: str, tls: ssl.SSLContext, timeout: float, retries: RetryPolicy
    ) -> None:
        try:
            usable = bool(httpx.URL(url).host) and urlsplit(url).port != 0
        except (ValueError, httpx.InvalidURL):
            usable = False
        if not (usable and re.fullmatch(r"https?://[^@?#/][^@?#]*", url) and _is_visible(url)):
            raise MammoqcError("--service must be a URL like http://localhost:8000.")
        if token and not _is_visible(token):
            raise MammoqcError("MAMMOQC_TOKEN must hold the secret alone, without the word Bearer.")
        self.name = url.rstrip("/").removesuffix("/dicom-web")
        self._url = f"{self.name}/dicom-web/studies?priority=bulk"
        self._headers = {"Content-Type": "application/dicom", "Accept": "application/dicom+json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._tls, self._timeout, self._retries = tls, max(timeout, 60), retries

    def put(self, study: str, image: str, file: Path) -> None:
        waiting = False
        while (status := self._retries.retry_with_backoff(lambda: self._post(file))) == 429:
            if not waiting:
                say("Waiting for the service to score what it has.")
            waiting = True
            time.sleep(1)
        if status != 200:
            raise Refused(f"the service refused it (HTTP {status})")

    def still_has(self, study: str, image: str) -> bool:
        return True

    def _post(self, file: Path) -> int:
        headers = self._headers | {"Content-Length": str(file.stat().st_size)}
        try:
            with (
                file.open("rb") as body,
                httpx.Client(verify=self._tls, timeout=self._timeout, trust_env=False) as client,
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                status, answer = response.status_code, next(response.iter_bytes(1 << 16), b"")
        except httpx.RequestError as error:
            cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
            raise Outage(f"the service does not answer at {self.name} ({cause})") from None
        if status in (409, 413, 429) or (status == 200 and _REFERENCED_SOP_SEQUENCE in answer):
            return status
        if status >= 500 or status == 408:
            raise Outage(f"the service cannot take images now (HTTP {status})")
        if status in (401, 403):
            raise MammoqcError(
                f"the service refused us (HTTP {status}). Set MAMMOQC_TOKEN to a token with "
                "the scope 'submit', and call from an address that it allows."
            )
        raise MammoqcError(f"{self.name} does not answer as mammoqc does (HTTP {status}).")


def _is_visible(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", text))
