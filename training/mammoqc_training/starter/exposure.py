"""Teaching the exposure classifier."""

from pathlib import Path

import torch
from torch import Tensor, nn

from mammoqc.detectors.frame import Exposure, FrameSettings
from mammoqc.simulation import FAULTS
from mammoqc_export.network import export_network
from mammoqc_training.hardware import training_device
from mammoqc_training.starter.examples import Examples

HIDDEN = 32
STEPS = 800
JITTER = 0.1  # of each feature's spread: it smooths the boundary between faulty and ordinary


class FrameClassifier(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: Tensor, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", features.mean(0))
        self.register_buffer("spread", features.std(0) + 1e-3)
        self.layers = nn.Sequential(
            nn.Linear(features.shape[1], HIDDEN), nn.GELU(), nn.Linear(HIDDEN, classes)
        )

    def forward(self, features: Tensor) -> tuple[Tensor]:
        scaled = (features - self.mean) / self.spread
        return (
            self.layers(scaled + JITTER * torch.randn_like(scaled) if self.training else scaled),
        )


def fit_exposure(examples: Examples, seed: int, folder: Path) -> FrameSettings:
    """Other faults count as ordinary here, but not paddles, which change the grey levels."""
    faults = [name for name, fault in FAULTS.items() if fault.category == Exposure.category]
    usable = [all(FAULTS[n].category != "paddle" for n in drawn) for drawn in examples.faults]
    classes = [
        next((1 + faults.index(n) for n in drawn if n in faults), 0) for drawn in examples.faults
    ]
    features, labels = torch.from_numpy(examples.exposure[usable]), torch.tensor(classes)[usable]

    torch.manual_seed(seed)
    device = training_device()
    classifier = FrameClassifier(features, 1 + len(faults)).to(device)
    sample, features, labels = features[::50].numpy(), features.to(device), labels.to(device)
    optimiser = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.03, STEPS)
    for _ in range(STEPS):
        optimiser.zero_grad()
        nn.functional.cross_entropy(classifier(features)[0], labels).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    export_network(classifier, sample, ["logits"], folder / f"{Exposure.name}.onnx")
    return FrameSettings(faults=faults)
