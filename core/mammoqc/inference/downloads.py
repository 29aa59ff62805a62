"""Published weights, fetched once from huggingface.co and checked every time."""

import os
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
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
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
        url = f"{hub}/{self.repository}/resolve/{self.revision}/model.safetensors"
        say(f"Downloading {self.title} ({self.mebibytes} MiB, once) from {url}")
        try:
            with whole(path) as partial:
                with urllib.request.urlopen(url, timeout=60) as reply, partial.open("wb") as file:
                    for _ in tracked(range(self.mebibytes), "MiB downloaded", self.mebibytes):
                        file.write(reply.read(2**20))
                if checksum(partial) != self.sha256:
                    raise MammoqcError(f"the download from {url} fails its checksum")
        except (OSError, HTTPException) as error:
            raise MammoqcError(
                f"cannot download the weights of {self.title} to {path}: {error}. "
                + self.without_network
            ) from None
        return path
