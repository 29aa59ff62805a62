"""The bank of ordinary patches, and the space in which distances to it are measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.artefacts import ORDINARY
from mammoqc.detectors.patches import NOVEL_PATCHES, worst
from mammoqc.imaging.scene import PLAIN_FEATURES
from mammoqc.progress import tracked
from mammoqc_export.backbone import WIDTH
from mammoqc_export.bank import as_stored
from mammoqc_training.teaching.examples import Example

DIMENSIONS = 192  # principal components
# Only the deepest block's features: the shallow ones find every skin marker and coarse texture new.
DEEPEST = slice(-PLAIN_FEATURES - WIDTH, -PLAIN_FEATURES)


@dataclass(frozen=True)
class Bank:
    mean: Floats
    projection: Floats  # (feature, dimension)
    patches: Floats  # (patch, dimension), of unit length
    patients: Floats  # whose each patch is; never written to a bundle

    def embed(self, features: Floats) -> Floats:
        projected = (features.astype(np.float32) - self.mean) @ self.projection
        return np.asarray(projected / np.linalg.norm(projected, axis=-1, keepdims=True))

    def distances(self, features: Floats, but_for: str | None = None) -> Floats:
        """Each patch's cosine distance to its nearest, leaving out one patient's own."""
        similarity = self.embed(features) @ self.patches.T
        similarity[..., self.patients == but_for] = -1
        return np.asarray(1 - similarity.max(-1))


def fit_bank(examples: Sequence[Example], size: int, seed: int) -> Bank:
    """An even random sample: a coreset would seek out rare patches, and so the outliers."""
    random = np.random.default_rng(seed)
    each = -(-size // len(examples))
    drawn = [random.permutation(_occupied(example))[:each] for example in examples]
    patients = np.repeat([example.source.patient for example in examples], [len(d) for d in drawn])
    chosen = random.permutation(len(patients))[:size]
    features = np.concatenate(drawn)[chosen].astype(np.float32)

    mean = features.mean(0)
    deepest = (features - mean)[:, DEEPEST]
    projection = np.zeros((len(mean), DIMENSIONS), np.float32)
    projection[DEEPEST] = np.linalg.eigh(deepest.T @ deepest)[1][:, -DIMENSIONS:]

    space = Bank(mean, projection, np.empty(0), np.empty(0))
    return Bank(mean, projection, as_stored(space.embed(features)), patients[chosen])


def novelty_of(examples: Sequence[Example], bank: Bank) -> Floats:
    """How unlike every other patient each of the bank's own images is."""
    return np.array(
        [
            worst(bank.distances(_occupied(example), but_for=example.source.patient), NOVEL_PATCHES)
            for example in tracked(examples, "Looking for suspects", len(examples))
        ]
    )


def _occupied(example: Example) -> Floats:
    return np.asarray(example.load("patches")[example.load("labels") == ORDINARY])
