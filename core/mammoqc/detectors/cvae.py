"""The CVAE: its losses, estimators on its latent vector, and an ensemble of these scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import cv2
import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats, Gray
from mammoqc.detectors.base import HEAT_SHRINK, Measurement
from mammoqc.imaging.preprocessing import Case, resize
from mammoqc.inference.runtime import Runtime
from mammoqc.result import Hint

NETWORK_FILE = "cvae.onnx"
FULL_HEAT = 0.3  # a local error of this share of the grey range

# The paper's 15 scores, in its order: three losses, then three estimators (isolation forest, local
# outlier factor, one-class SVM) on the latent vector, alone and with each loss appended to it.
ScoreName = Literal[
    "reconstruction", "kld", "elbo",
    "if", "lof", "ocsvm",
    "reconstruction_if", "reconstruction_lof", "reconstruction_ocsvm",
    "kld_if", "kld_lof", "kld_ocsvm",
    "elbo_if", "elbo_lof", "elbo_ocsvm",
]  # fmt: skip
PAPER_MEMBERS: tuple[ScoreName, ...] = ("reconstruction", "kld", "ocsvm")
LOSSES = ("reconstruction", "kld", "elbo")  # the last is the negative ELBO, so it too rises

Ensemble = Literal["mean", "minimum"]
Network = Callable[[Floats], Sequence[Floats]]  # to reconstruction, mean and log variance


class CvaeSettings(BaseModel, frozen=True):
    shape: tuple[int, int]
    ranges: dict[str, tuple[float, float]]  # each member's least and most on the training split
    ensemble: Ensemble = "mean"

    @classmethod
    def fit(cls, shape: tuple[int, int], members: Mapping[str, Floats], ensemble: Ensemble) -> Self:
        """From each member's raw values on the training split."""
        ranges = {name: (float(raws.min()), float(raws.max())) for name, raws in members.items()}
        return cls(shape=shape, ranges=ranges, ensemble=ensemble)

    def combine(self, members: Mapping[str, Floats]) -> Floats:
        """The ensemble of the min-max scaled members."""
        scaled = [
            (members[name] - low) / (high - low or 1) for name, (low, high) in self.ranges.items()
        ]
        # The paper's scores fall where ours rise, so its minimum is our maximum.
        return np.asarray(np.mean(scaled, 0) if self.ensemble == "mean" else np.max(scaled, 0))


class Codes(NamedTuple):
    """What the network makes of a batch. The latent vector is the posterior mean, not a sample."""

    latent: Floats
    reconstruction: Floats  # the two terms of the negative ELBO
    kld: Floats

    def losses(self) -> dict[str, Floats]:
        both = self.reconstruction + self.kld
        return dict(zip(LOSSES, (self.reconstruction, self.kld, both), strict=True))

    def vectors(self, score: str) -> Floats:
        """The input of a score's estimator: the latent vector, and the loss that the name holds."""
        loss = score.rpartition("_")[0]
        columns = [self.latent, self.losses()[loss]] if loss else [self.latent]
        return np.column_stack(columns).astype(np.float32)


def reported(members: Iterable[str]) -> list[str]:
    """The scores that results hold: the paper's three, and whatever else is in the ensemble."""
    return list(dict.fromkeys([*PAPER_MEMBERS, *members]))


def estimated(scores: Iterable[str]) -> list[str]:
    """Those of the scores that need an estimator, each in a graph of its name."""
    return [name for name in scores if name not in LOSSES]


def network_input(crops: Sequence[Gray], shape: tuple[int, int]) -> Floats:
    return np.stack([resize(crop, shape) for crop in crops])[:, None].astype(np.float32) / 255


def encode(network: Network, images: Floats) -> tuple[Codes, Floats]:
    """The codes, and each reconstruction less its image."""
    rebuilt, mean, log_variance = network(images)
    errors = (rebuilt - images)[:, 0]
    codes = Codes(
        latent=mean,
        reconstruction=0.5 * np.square(errors).sum((1, 2), dtype=np.float64),
        kld=0.5 * (np.exp(log_variance) + mean**2 - 1 - log_variance).sum(1, dtype=np.float64),
    )
    return codes, errors


class Cvae:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._settings = CvaeSettings.model_validate(settings)
        self._scores = reported(self._settings.ranges)
        self._network = runtime.load(folder / NETWORK_FILE)
        self._estimators = {
            name: runtime.load(folder / f"{name}.onnx") for name in estimated(self._scores)
        }

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        images = network_input([case.crop for case in cases], self._settings.shape)
        codes, errors = encode(self._network, images)
        raws = codes.losses()
        raws |= {name: graph(codes.vectors(name))[0] for name, graph in self._estimators.items()}
        ensemble = self._settings.combine(raws)
        return [
            {name: Measurement(float(raws[name][i])) for name in self._scores}
            | {
                "cvae_ensemble": _explain(
                    case, float(ensemble[i]), images[i, 0], errors[i], codes.latent[i]
                )
            }
            for i, case in enumerate(cases)
        ]


def _explain(case: Case, raw: float, image: Floats, error: Floats, latent: Floats) -> Measurement:
    local_error = cv2.GaussianBlur(resize(np.abs(error), (64, 32)), (0, 0), 1)
    heat, shape = np.minimum(local_error / FULL_HEAT, 1), case.breast.shape
    hint = Hint(
        category="other",
        confidence=0.2,
        evidence="The autoencoder finds this breast unlike those it learned from.",
        box=case.window.box(heat > 0.8 * heat.max(), shape),
    )
    rebuilt = case.window.paste(cv2.convertScaleAbs(image + error, alpha=255), shape, 2)
    return Measurement(raw, [hint], case.window.paste(heat, shape, HEAT_SHRINK), latent, rebuilt)
