"""From a trained CVAE to its detector: the graphs, the one-class SVM and the normalisers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.svm import OneClassSVM

from mammoqc.arrays import Floats
from mammoqc.detectors.cvae import NETWORK_FILE, OCSVM_FILE, CvaeSettings, encode, network_input
from mammoqc.progress import say, tracked
from mammoqc.runtime import Graph, Runtime
from mammoqc_export.network import export_network
from mammoqc_export.ocsvm import export_ocsvm
from mammoqc_training.cache import Cache, Entry, batches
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

    # From here on all comes from the exported graph, which is what the service will run.
    runtime = Runtime()
    entries = at_most(split.training, MOST_LATENTS)
    latents, members = encode_all(runtime.load(folder / NETWORK_FILE), entries, cache, shape)
    svm = fit_ocsvm(latents, settings.outlier_ratio)
    svm_gap = export_ocsvm(svm, latents[:1000], folder / OCSVM_FILE)
    say(f"The ONNX graphs match torch to {network_gap:.0e} and scikit-learn to {svm_gap:.0e}.")

    members["ocsvm"] = runtime.load(folder / OCSVM_FILE)(latents)[0]
    ranges = {name: (float(raws.min()), float(raws.max())) for name, raws in members.items()}
    return CvaeSettings(shape=shape, ranges=ranges, ensemble=settings.ensemble)


def encode_all(
    network: Graph, entries: Sequence[Entry], cache: Cache, shape: tuple[int, int]
) -> tuple[Floats, dict[str, Floats]]:
    """The latent vectors, and the two losses by name."""
    latents, reconstruction, kld = [], [], []
    groups = batches(entries, 16)
    for group in tracked(groups, "Encoding", len(groups)):
        encoding = encode(network, network_input([cache.crop(entry) for entry in group], shape))
        latents.append(encoding.latent)
        reconstruction.append(encoding.reconstruction)
        kld.append(encoding.kld)
    losses = {"reconstruction": np.concatenate(reconstruction), "kld": np.concatenate(kld)}
    return np.concatenate(latents), losses


def fit_ocsvm(vectors: Floats, outlier_ratio: float) -> OneClassSVM:
    # scikit-learn's default gamma, spelled out because the export needs the number.
    gamma = 1 / (vectors.shape[1] * float(vectors.var()) or 1)
    return OneClassSVM(nu=outlier_ratio, gamma=gamma).fit(vectors)
