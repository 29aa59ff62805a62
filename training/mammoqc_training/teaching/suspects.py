"""Finding the archive's own outliers without labels, so that they are not learned as ordinary."""

from collections.abc import Sequence

import numpy as np
import torch

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ORDINARY
from mammoqc.detectors.logits import log_odds
from mammoqc.detectors.patches import worst
from mammoqc_training.teaching.artefact_training import train_head
from mammoqc_training.teaching.bank import fit_bank, novelty_of
from mammoqc_training.teaching.examples import Example
from mammoqc_training.teaching.head import ArtefactHead

ROUGH_EPOCHS = 2
ROUGH_BANK = 6000
MOST_EXCUSE = 1.0  # in spreads: how much of its novelty an image may blame on its device


def find_suspects(
    real: Sequence[Example], simulated: Sequence[Example], share: float, seed: int
) -> set[str]:
    """Digests of the top `share` by a rough classifier, and of half as many by a rough bank."""
    odds = artefact_odds(
        real, train_head(simulated, ROUGH_EPOCHS, seed, members=1, hard_negatives=0)
    )
    faulty = _top(odds, share)

    # Implants are each other's nearest neighbours, so those already found stay out of this bank.
    bank = fit_bank([e for e, out in zip(real, faulty, strict=True) if not out], ROUGH_BANK, seed)
    novelty = novelty_of(real, bank)
    low, middle, high = np.quantile(novelty, [0.16, 0.5, 0.84])
    devices = np.array([example.source.header.device or "" for example in real])
    for device in np.unique(devices):  # or a rare machine would be left out whole
        excuse = np.median(novelty[devices == device]) - middle
        novelty[devices == device] -= np.clip(excuse, 0, MOST_EXCUSE * (high - low) / 2)

    suspect = faulty | _top(novelty, share / 2)
    return {example.source.digest for example, out in zip(real, suspect, strict=True) if out}


@torch.no_grad()
def artefact_odds(examples: Sequence[Example], head: ArtefactHead) -> Floats:
    def odds(example: Example) -> float:
        (logits,) = head(torch.from_numpy(example.load("patches")).float()[None])
        return worst(log_odds(logits[0].numpy())[example.load("labels") == ORDINARY])

    return np.array([odds(example) for example in examples])


def _top(values: Floats, share: float) -> Mask:
    return np.asarray(values > np.quantile(values, 1 - share))
