"""Published weights, fetched once from huggingface.co and checked every time."""

import os
import ssl
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from mammoqc.bundle import checksum
from mammoqc.errors import MammoqcError
from mammoqc.progress import say, tracked
from mammoqc.storage import cache_home, whole


@dataclass(frozen=True)
class Download:
    title: str
    repository: str
    revision: str
    sha256: str
    mebibytes: int  # rounded up
    file_name: str  # among the user's downloads
    without_network: str = "Without a network, copy the file there from a machine that has one."

    def fetch(self) -> Path:
        path = cache_home() / self.file_name
        if path.exists() and checksum(path) == self.sha256:
            return path
        import httpx  # only now: it would slow the start of every command

        tls = ssl.create_default_context()  # the system's authorities
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        url = f"{hub}/{self.repository}/resolve/{self.revision}/model.safetensors"
        say(f"Downloading {self.title} ({self.mebibytes} MiB, once) from {url}")
        try:
            with whole(path) as partial:
                with (
                    httpx.stream(
                        "GET", url, timeout=60, verify=tls, follow_redirects=True
                    ) as reply,
                    partial.open("wb") as file,
                ):
                    if not reply.is_success:
                        raise OSError(f"the server answered {reply.status_code}")
                    chunks = islice(reply.iter_bytes(2**20), self.mebibytes)
                    file.writelines(tracked(chunks, "MiB downloaded", self.mebibytes))
                if checksum(partial) != self.sha256:
                    raise MammoqcError(f"the download from {url} fails its checksum")
        except (OSError, httpx.RequestError, httpx.InvalidURL) as error:
            raise MammoqcError(
                f"cannot download the weights of {self.title} to {path}: {error}. "
                + self.without_network
            ) from None
        return path
