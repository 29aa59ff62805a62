"""Lowering the classes that ordinary images resemble most, so that none takes all false flags.

Ordinary images have slight folds and a little shoulder, and nothing that resembles a paddle.
"""

import numpy as np
import torch

from mammoqc.arrays import Floats
from mammoqc.detectors.patch_findings import worst
from mammoqc.inference.patch_networks import SMALL_NETWORK_WEIGHT
from mammoqc.progress import tracked
from mammoqc_training.starter.backbone import Backbone, occupied_patches
from mammoqc_training.starter.examples import Examples
from mammoqc_training.starter.networks import Networks

SHARE = 0.95  # of ordinary images, which lie below a class's level


@torch.no_grad()
def level_classes(networks: Networks, held_out: Examples) -> None:
    """Changes the biases of both classifiers."""
    lowering = torch.from_numpy(excess_levels(_class_odds(networks, held_out)))
    biases = [value for name, value in networks.head.named_parameters() if "logits.bias" in name]
    for bias in (networks.small.outputs.bias, *biases):
        bias[1 : 1 + len(lowering)] -= lowering


def excess_levels(odds: Floats) -> Floats:
    """From log odds of (image, class), how far each class's level lies above the median one."""
    levels = np.quantile(odds, SHARE, axis=0)
    return np.asarray(np.maximum(levels - np.median(levels), 0))


def _class_odds(networks: Networks, examples: Examples) -> Floats:
    backbone, odds = Backbone(torch.device("cpu")), []
    faultless = examples.pictures[[not faults for faults in examples.faults]]
    for picture in tracked(faultless, "Levelling the classes", len(faultless)):
        batch = torch.tensor(picture[None, None]) / 255
        refined, estimated = networks.head(backbone(batch))[0], networks.small(batch)[0]
        logits = refined.lerp(estimated, SMALL_NETWORK_WEIGHT)[occupied_patches(batch)].numpy()
        odds.append([worst(own - logits[:, 0]) for own in logits.T[1:]])
    return np.array(odds)
