"""Training the landmark network."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from mammoqc.progress import tracked
from mammoqc_training.hardware import training_device
from mammoqc_training.landmarks.examples import Example
from mammoqc_training.landmarks.network import LandmarkNetwork
from mammoqc_training.landmarks.targets import loss_of, varied_target
from mammoqc_training.networks.mobilenet import WEIGHTS

BATCH = 8
RATES = 8e-4, 3e-3  # of the pretrained encoder, and of the rest
OBLIQUE_SHARE = 0.63
REPORTS = 8


def fit_network(
    examples: Sequence[Example],
    steps: int,
    report: Callable[[LandmarkNetwork, int], None],
    seed: int = 0,
) -> LandmarkNetwork:
    """Gives the moving average of the weights, and shows it to `report` now and then."""
    device, random = training_device(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = LandmarkNetwork()
    network.encoder.load_published(WEIGHTS.fetch())
    network.encoder.freeze_first_blocks()
    network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    memory = 1 - 1 / max(steps / 25, 1)
    moving = get_ema_multi_avg_fn(memory)  # type: ignore[no-untyped-call]
    average = AveragedModel(network, multi_avg_fn=moving, use_buffers=True)
    groups = [
        {"params": [p for name, p in network.named_parameters() if ("encoder" in name) == own]}
        for own in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, list(RATES), steps, pct_start=0.06)

    chances = _chances(examples)
    for step in tracked(range(1, steps + 1), "Training", steps):
        chosen = random.choice(len(examples), BATCH, p=chances)
        targets = [varied_target(examples[i], random) for i in chosen]
        pictures, maps, signs = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*targets, strict=True)
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss_of(*network(pictures), maps, signs))  # type: ignore[call-arg]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        schedule.step()
        average.update_parameters(network)
        if step % max(steps // REPORTS, 1) == 0:
            report(average.module.eval(), step)  # type: ignore[arg-type]
    return average.module.eval()  # type: ignore[return-value]


def _chances(examples: Sequence[Example]) -> list[float]:
    """A smaller collection's images come round more often, so that both looks are learned."""
    sizes = Counter((example.collection, example.oblique) for example in examples)
    weights = [
        (OBLIQUE_SHARE if e.oblique else 1 - OBLIQUE_SHARE) / sizes[e.collection, e.oblique] ** 0.7
        for e in examples
    ]
    total = sum(weights)
    return [weight / total for weight in weights]
