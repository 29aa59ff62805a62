"""A small archive of phantoms, and a quick model really trained on it."""

import tempfile
from pathlib import Path

from testkit.images import phantom, write

TINY = {
    "method": "paper",
    "epochs": 4,
    "batch_size": 16,
    "learning_rate": 3e-3,
    "network": {"height": 64, "width": 32, "channels": 8, "latent": 16},
}


def write_archive(folder, patients=40, first=0, **attributes):
    """Four views of each patient."""
    folder.mkdir(parents=True, exist_ok=True)
    for patient in range(first, first + patients):
        for i, view in enumerate(["CC", "MLO", "CC", "MLO"]):
            pixels = phantom(10_000 + 4 * patient + i, view)
            fields = {"PatientID": f"phantom-{patient}", "ViewPosition": view, **attributes}
            write(folder / f"{patient}-{i}.dcm", pixels, **fields)
    return folder


def tiny_settings(**changes):
    from mammoqc_training.settings import TrainSettings

    return TrainSettings(**TINY | changes)


def train_tiny(out, seed=0):
    from mammoqc_training.train import train

    with tempfile.TemporaryDirectory() as folder:
        train([write_archive(Path(folder))], out, tiny_settings(seed=seed))
    return out
