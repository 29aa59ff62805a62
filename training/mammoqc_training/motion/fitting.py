"""From examples to the weights of the network."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from mammoqc.arrays import Floats
from mammoqc.measurements.motion import LEAST_TILES, Weights, features, regions
from mammoqc.measurements.spectra import DIRECTIONS
from mammoqc_training.motion.examples import UNSEEN_MM, Example

_HIDDEN = (64, 32)
_BATCH = 512


def fit(examples: Iterable[Example], epochs: int = 12) -> Weights:
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    labelled = [_labelled(e, random) for e in examples if len(e.moved) >= LEAST_TILES]
    inputs, lengths = (torch.from_numpy(np.concatenate(p)) for p in zip(*labelled, strict=True))
    mean, spread = inputs.mean(0), inputs.std(0)
    inputs = inputs.sub_(mean).div_(spread)

    sizes = inputs.shape[1], *_HIDDEN, 2
    layers = [nn.Linear(sizes[i], sizes[i + 1]) for i in range(len(sizes) - 1)]
    network = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))[:-1]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.2)
    steps = epochs * -(-len(inputs) // _BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(inputs)), _BATCH):
            values, moved = inputs[batch], lengths[batch] > 0
            log_odds, length = network(values + 0.15 * torch.randn_like(values)).T
            loss = binary_cross_entropy_with_logits(log_odds, moved.float())
            loss += smooth_l1_loss(length[moved], lengths[batch][moved].log(), beta=0.1) / 2
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()

    weights: dict[str, Floats] = {}
    with torch.no_grad():
        layers[0].weight.div_(spread)
        layers[0].bias.sub_(layers[0].weight @ mean)
        for i, layer in enumerate(layers):
            weights |= {f"weight{i}": layer.weight.numpy().T, f"bias{i}": layer.bias.numpy()}
    return weights


def _labelled(example: Example, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Features, each with the length of its motion or 0. What is between the two is left out."""
    members = regions(example.spectra.centres)
    values = features(example.spectra, members)
    moved = (members @ example.moved / members.sum(1))[:, None] * (example.length_mm > UNSEEN_MM)
    off = np.abs((np.arange(DIRECTIONS) * 180 / DIRECTIONS - example.angle_deg + 90) % 180 - 90)
    blurred = (moved > 0.75) & (off < 11)
    # Of the many sharp ones, keep mostly those that are weakest along their direction.
    weakest = values[..., 2 * 7 : 7 * 7 : 7].mean(2).argsort(1).argsort(1) < 2
    sharp = (moved < 0.05) & (random.random(blurred.shape) < np.where(weakest, 0.9, 0.1))
    astray = (moved > 0.75) & (off > 25) & (random.random(blurred.shape) < 0.04)
    kept = blurred | sharp | astray
    return values[kept], (blurred * example.length_mm)[kept].astype(np.float32)
