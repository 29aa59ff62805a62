"""Teaching the exposure classifier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mammoqc.detectors.frame import Exposure, FrameSettings
from mammoqc.simulation import FAULTS
from mammoqc_export.network import export_network
from mammoqc_training.teaching.examples import Example

HIDDEN = 32
STEPS = 400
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


def fit_exposure(
    examples: Sequence[Example],
    confirmed: Sequence[Example],
    seed: int,
    folder: Path,
) -> FrameSettings:
    """Other sorts of fault count as ordinary here, but not paddles, which change the grey levels.

    `confirmed` are real outliers of this category. Any of its faults is right for them.
    """
    faults = [name for name, fault in FAULTS.items() if fault.category == Exposure.category]
    usable = [e for e in examples if all(FAULTS[name].category != "paddle" for name in e.faults)]
    features = torch.from_numpy(np.stack([e.load(Exposure.name) for e in [*usable, *confirmed]]))
    labels = torch.tensor(
        [next((1 + faults.index(name) for name in e.faults if name in faults), 0) for e in usable]
    )

    torch.manual_seed(seed)
    classifier = FrameClassifier(features, 1 + len(faults))
    optimiser = torch.optim.AdamW(classifier.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.03, STEPS)
    for _ in range(STEPS):
        optimiser.zero_grad()
        known, real = classifier(features)[0].log_softmax(1).split([len(usable), len(confirmed)])
        loss = nn.functional.nll_loss(known, labels, reduction="sum")
        ((loss - real[:, 1:].logsumexp(1).sum()) / len(features)).backward()
        optimiser.step()
        schedule.step()
    export_network(classifier, features[::50].numpy(), ["logits"], folder / f"{Exposure.name}.onnx")
    return FrameSettings(faults=faults)
