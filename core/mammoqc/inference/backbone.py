"""DINOv2-small, the pretrained network that describes each patch of a scene.

Our graph holds no weights: it points into the publisher's own file, which lies beside it.
"""

import os
import shutil
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.bundle import checksum
from mammoqc.errors import MammoqcError
from mammoqc.imaging.scene import Scene
from mammoqc.inference.runtime import Graph
from mammoqc.progress import say, tracked
from mammoqc.storage import cache_home, whole

GRAPH_FILE = "backbone.onnx"
WEIGHTS_FILE = "dinov2-small.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_PATH = f"facebook/dinov2-small/resolve/{REVISION}/model.safetensors"
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
WEIGHTS_MIB = 85


def describe(backbone: Graph, scenes: Sequence[Scene]) -> Floats:
    """For each scene and patch: the backbone's features, then the plain ones."""
    pictures = np.stack([scene.picture for scene in scenes])[:, None].astype(np.float32) / 255
    plain = np.stack([scene.plain_features() for scene in scenes])
    return np.concatenate([backbone(pictures)[0], plain], axis=2)


def copy_weights(folder: Path) -> None:
    shutil.copyfile(fetch_weights(), folder / WEIGHTS_FILE)


def fetch_weights() -> Path:
    """The publisher's weights: downloaded once, and checked every time."""
    path = cache_home() / WEIGHTS_FILE
    if path.exists() and checksum(path) == WEIGHTS_SHA256:
        return path
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    url = f"{hub.rstrip('/')}/{WEIGHTS_PATH}"
    say(f"Downloading DINOv2-small ({WEIGHTS_MIB} MiB, once) from {url}")
    try:
        with whole(path) as partial:
            with urllib.request.urlopen(url, timeout=60) as response, partial.open("wb") as file:
                for _ in tracked(range(WEIGHTS_MIB), "MiB downloaded", WEIGHTS_MIB):
                    file.write(response.read(2**20))
            if checksum(partial) != WEIGHTS_SHA256:
                raise MammoqcError(f"the download from {url} fails its checksum")
    except (OSError, HTTPException) as error:
        raise MammoqcError(
            f"cannot download the backbone's weights to {path}: {error}. Without a network, run "
            "`mammoqc starter --out MODEL` on a machine that has one, and bring that folder: "
            f"pass it as --model, or for training copy its {WEIGHTS_FILE} to the path above."
        ) from None
    return path
