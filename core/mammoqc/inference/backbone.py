"""DINOv2-small, the pretrained network that describes each patch of a scene.

Our graph holds no weights: it points into the publisher's own file, which lies beside it.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.imaging.scene import Scene
from mammoqc.inference.downloads import Download
from mammoqc.inference.runtime import Graph

GRAPH_FILE = "backbone.onnx"
WEIGHTS_FILE = "dinov2-small.safetensors"
WEIGHTS = Download(
    title="DINOv2-small",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    mebibytes=85,
    file_name=WEIGHTS_FILE,
    without_network="Without a network, run `mammoqc starter --out MODEL` on a machine that has "
    f"one, and bring that folder: pass it as --model, or for training copy its {WEIGHTS_FILE} to "
    "the path above.",
)


def pictures(scenes: Sequence[Scene]) -> Floats:
    return np.stack([scene.picture for scene in scenes])[:, None].astype(np.float32) / 255


def describe(backbone: Graph, scenes: Sequence[Scene]) -> Floats:
    """For each scene and patch: the backbone's features, then the plain ones."""
    plain = np.stack([scene.plain_features() for scene in scenes])
    return np.concatenate([backbone(pictures(scenes))[0], plain], axis=2)


def copy_weights(folder: Path) -> None:
    shutil.copyfile(WEIGHTS.fetch(), folder / WEIGHTS_FILE)
