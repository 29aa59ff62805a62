"""Teaching an archive's corrections to the general patch classifier."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mammoqc.artefacts import ARTEFACTS, ORDINARY, UNSURE
from mammoqc.detectors.patch_findings import TOP_PATCHES
from mammoqc.progress import tracked
from mammoqc_training.hardware import training_device
from mammoqc_training.teaching.examples import Example
from mammoqc_training.teaching.head import ArtefactHead

BATCH = 16
HARD_NEGATIVES = 0.5  # the weight of each image's most suspect ordinary patches
RESTRAINT = 0.02  # the cost of a correction, so that none is made where the examples need none


def train_head(examples: Sequence[Example], epochs: int, seed: int) -> ArtefactHead:
    """The head's logits are added to the general ones, and start at zero."""
    device, random = training_device(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    sample = _stack([examples[i] for i in random.permutation(len(examples))[:100]], "patches")
    head = ArtefactHead(sample, 1 + len(ARTEFACTS)).zeroed().to(device)

    order = np.concatenate([random.permutation(len(examples)) for _ in range(epochs)])
    steps = np.array_split(order, len(order) // BATCH)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, len(steps), pct_start=0.15)
    for step in tracked(steps, "Teaching the patch classifier", len(steps)):
        batch = [examples[i] for i in step]
        patches, general, labels = (
            _stack(batch, name).to(device) for name in ("patches", "logits", "labels")
        )
        losses = [
            patch_loss(general + correction, labels.long()) + RESTRAINT * correction.square().mean()
            for correction in head.each(patches)
        ]
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    return head.cpu().eval()


def patch_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Means within each image, so that a loop recorder counts as much as an implant."""
    losses = torch.nn.functional.cross_entropy(
        logits.transpose(1, 2), labels, ignore_index=UNSURE, reduction="none"
    )
    ordinary = labels == ORDINARY
    marked = ~ordinary & (labels != UNSURE)
    missed, false = ((losses * m).sum(1) / m.sum(1).clamp(min=1) for m in (marked, ordinary))
    worst = (losses * ordinary).topk(TOP_PATCHES).values.mean(1)
    return (missed + 3 * false + HARD_NEGATIVES * worst).mean()


def _stack(examples: Sequence[Example], name: str) -> Tensor:
    return torch.from_numpy(np.stack([example.load(name) for example in examples])).float()
