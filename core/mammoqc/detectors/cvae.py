"""The CVAE: reconstruction loss, KL divergence, latent one-class SVM, and their ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel

from mammoqc.arrays import Floats, Gray
from mammoqc.detectors.base import Measurement
from mammoqc.preprocessing import Case, bounds, resize
from mammoqc.result import Hint
from mammoqc.runtime import Graph, Runtime

NETWORK_FILE = "cvae.onnx"
OCSVM_FILE = "ocsvm.onnx"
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


class CvaeSettings(BaseModel, frozen=True):
    shape: tuple[int, int]
    ranges: dict[str, tuple[float, float]]  # each member's least and most on the training split
    ensemble: Literal["mean", "minimum"] = "mean"

    def combine(self, members: Mapping[str, Floats]) -> Floats:
        """The ensemble of the min-max scaled members."""
        scaled = [
            (members[name] - low) / (high - low or 1) for name, (low, high) in self.ranges.items()
        ]
        # The paper's scores fall where ours rise, so its minimum is our maximum.
        return np.asarray(np.mean(scaled, 0) if self.ensemble == "mean" else np.max(scaled, 0))


@dataclass(frozen=True)
class Encoding:
    """A batch's way through the network. Its latent vector is the posterior mean, not a sample."""

    latent: Floats
    error: Floats  # reconstruction less image
    reconstruction: Floats  # the two terms of the negative ELBO
    kld: Floats


def network_input(crops: Sequence[Gray], shape: tuple[int, int]) -> Floats:
    return np.stack([resize(crop, shape) for crop in crops])[:, None].astype(np.float32) / 255


def encode(network: Graph, images: Floats) -> Encoding:
    rebuilt, mean, log_variance = network(images)
    error = (rebuilt - images)[:, 0]
    return Encoding(
        latent=mean,
        error=error,
        reconstruction=0.5 * np.square(error).sum((1, 2), dtype=np.float64),
        kld=0.5 * (np.exp(log_variance) + mean**2 - 1 - log_variance).sum(1, dtype=np.float64),
    )


class Cvae:
    def __init__(self, settings: dict[str, Any], folder: Path, runtime: Runtime) -> None:
        self._settings = CvaeSettings.model_validate(settings)
        self._network = runtime.load(folder / NETWORK_FILE)
        self._ocsvm = runtime.load(folder / OCSVM_FILE)

    def measure(self, cases: Sequence[Case]) -> list[dict[str, Measurement]]:
        images = network_input([case.crop for case in cases], self._settings.shape)
        encoding = encode(self._network, images)
        members = {
            "reconstruction": encoding.reconstruction,
            "kld": encoding.kld,
            "ocsvm": self._ocsvm(encoding.latent)[0],
        }
        ensemble = self._settings.combine(members)
        return [
            {name: Measurement(float(raws[i])) for name, raws in members.items()}
            | {"cvae_ensemble": _explain(case, float(ensemble[i]), encoding, i)}
            for i, case in enumerate(cases)
        ]


def _explain(case: Case, raw: float, encoding: Encoding, i: int) -> Measurement:
    local_error = cv2.GaussianBlur(resize(np.abs(encoding.error[i]), (64, 32)), (0, 0), 1)
    heat = case.window.paste(np.minimum(local_error / FULL_HEAT, 1), case.breast.shape)
    hint = Hint(
        category="other",
        confidence=0.2,
        evidence="The autoencoder finds this breast unlike those it learned from.",
        box=bounds(heat > 0.8 * heat.max()),
    )
    return Measurement(raw, [hint], heat, encoding.latent[i])
