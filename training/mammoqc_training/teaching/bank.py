"""The bank of ordinary patches, and the space in which distances to it are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from mammoqc.arrays import Floats
from mammoqc.artefacts import ORDINARY
from mammoqc.imaging.scene import PLAIN_FEATURES
from mammoqc_export.backbone import WIDTH
from mammoqc_export.bank import as_stored, export_bank
from mammoqc_export.parity import check
from mammoqc_training.hardware import training_device
from mammoqc_training.teaching.examples import Example

DIMENSIONS = 192  # principal components
# Only the deepest block's features: the shallow ones find every skin marker and coarse texture new.
DEEPEST = slice(-PLAIN_FEATURES - WIDTH, -PLAIN_FEATURES)
PATCHES_PER_CENTRE = 12
ROUNDS = 4  # of k-means


@dataclass(frozen=True)
class Bank:
    mean: Floats
    projection: Floats  # (feature, dimension), in the order of their variance
    centres: Floats  # (centre, dimension), of unit length

    def embed(self, features: Floats) -> Floats:
        projected = (features.astype(np.float32) - self.mean) @ self.projection
        return np.asarray(projected / np.linalg.norm(projected, axis=-1, keepdims=True))

    def distances(self, features: Floats) -> Floats:
        """Each patch's cosine distance to the nearest centre."""
        return np.asarray(1 - (self.embed(features) @ self.centres.T).max(-1))

    def export(self, path: Path, sample: Floats) -> None:
        export_bank(self.mean, self.projection, self.centres, path)
        expected = {"distances": self.distances(sample), "summary": self.embed(sample).mean(1)}
        check(path, sample, expected, "NumPy")


def fit_bank(examples: Sequence[Example], size: int, seed: int) -> Bank:
    """From an even random sample: a coreset would seek out rare patches, and so the outliers."""
    random = np.random.default_rng(seed)
    each = -(-PATCHES_PER_CENTRE * size // len(examples))
    ordinary = (e.load("patches")[e.load("labels") == ORDINARY] for e in examples)
    drawn = np.concatenate([random.permutation(patches)[:each] for patches in ordinary])
    return bank_of(random.permutation(drawn), size)


def bank_of(features: Floats, size: int) -> Bank:
    """The centres of `size` groups of the patches, which must be in a random order."""
    mean = features.mean(0, np.float32)
    deepest = features[:, DEEPEST] - mean[DEEPEST]
    projection = np.zeros((len(mean), DIMENSIONS), np.float32)
    projection[DEEPEST] = np.linalg.eigh(deepest.T @ deepest)[1][:, ::-1][:, :DIMENSIONS]
    space = Bank(mean, projection, np.empty(0))

    patches = torch.from_numpy(space.embed(features)).to(training_device())
    centres = patches[:size]
    for _ in range(ROUNDS):
        nearest = torch.cat([(part @ centres.T).argmax(1) for part in torch.split(patches, 4096)])
        centres = normalize((1e-3 * centres).index_add(0, nearest, patches))  # none is left empty
    return replace(space, centres=as_stored(centres.cpu().numpy()))
