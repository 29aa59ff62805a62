"""From a trained CVAE to its detector: the graphs, the estimators and the normalisers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mammoqc.arrays import Floats
from mammoqc.detectors.cvae import (
    NETWORK_FILE,
    Codes,
    CvaeSettings,
    Network,
    encode,
    estimated,
    network_input,
    reported,
)
from mammoqc.inference.runtime import Runtime
from mammoqc.progress import say, tracked
from mammoqc_export.network import export_network
from mammoqc_training.cache import Cache, Entry, batches
from mammoqc_training.estimators import Estimator
from mammoqc_training.networks.cvae import CVAE
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split, at_most

MOST_LATENTS = 20_000  # the SVM's cost grows faster than their number
PARITY_IMAGES = 16


def fit_cvae_detector(
    network: CVAE, split: Split, cache: Cache, settings: TrainSettings, folder: Path
) -> CvaeSettings:
    shape = settings.network.shape
    sample = network_input([cache.crop(e) for e in at_most(split.training, PARITY_IMAGES)], shape)
    outputs = ["reconstruction", "mean", "log_variance"]
    network_gap = export_network(network, sample, outputs, folder / NETWORK_FILE)

    # From here on all comes from the exported graphs, which are what the service will run.
    runtime = Runtime()
    entries = at_most(split.training, MOST_LATENTS)
    codes = encode_all(runtime.load(folder / NETWORK_FILE), entries, cache, shape)
    raws, gaps = codes.losses(), []
    for name in estimated(reported(settings.members)):
        path, vectors = folder / f"{name}.onnx", codes.vectors(name)
        gaps.append(Estimator.fit(name, vectors, settings).export(path))
        raws[name] = runtime.load(path)(vectors)[0]
    say(f"The ONNX graphs match torch to {network_gap:.0e} and scikit-learn to {max(gaps):.0e}.")
    members: dict[str, Floats] = {name: raws[name] for name in settings.members}
    return CvaeSettings.fit(shape, members, settings.ensemble)


def encode_all(
    network: Network, entries: Sequence[Entry], cache: Cache, shape: tuple[int, int]
) -> Codes:
    groups = batches(entries, 16)
    parts = [
        encode(network, network_input([cache.crop(entry) for entry in group], shape))[0]
        for group in tracked(groups, "Encoding", len(groups))
    ]
    return Codes(*map(np.concatenate, zip(*parts, strict=True)))
