"""What a bundle says about its own making."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from mammoqc_training.cache import Entry
from mammoqc_training.cvae_training import TrainedCvae
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split

PACKAGES = ["mammoqc", "torch", "scikit-learn", "onnx", "numpy", "pydicom"]


def describe_run(split: Split, settings: TrainSettings, cvae: TrainedCvae) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": {part: _count(entries) for part, entries in vars(split).items()},
        "settings": settings.model_dump(mode="json"),
        "versions": {package: version(package) for package in PACKAGES},
        "trained_on": cvae.device,
        "history": cvae.history,
    }


def _count(entries: Sequence[Entry]) -> dict[str, Any]:
    return {
        "images": len(entries),
        "patients": len({entry.patient for entry in entries}),
        "sites": dict(Counter(entry.header.site or "unknown" for entry in entries)),
        "devices": dict(Counter(entry.header.device or "unknown" for entry in entries)),
        "views": dict(Counter(entry.header.view or "unknown" for entry in entries)),
    }
