"""Finding the archive's own outliers without labels, so that they are not learned as ordinary."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from mammoqc.arrays import Floats, Mask
from mammoqc.artefacts import ORDINARY
from mammoqc.detectors.logits import log_odds
from mammoqc.detectors.patches import worst
from mammoqc_training.teaching.artefact_training import train_head
from mammoqc_training.teaching.bank import Bank, fit_bank, novelty_of
from mammoqc_training.teaching.examples import Example
from mammoqc_training.teaching.head import ArtefactHead

ROUGH_EPOCHS = 2
ROUGH_BANK = 6000
MOST_EXCUSE = 1.0  # in spreads: how much of its novelty an image may blame on its device


@dataclass(frozen=True)
class Rough:
    """Detectors that are quick to fit, and good enough to say where to look."""

    head: ArtefactHead
    bank: Bank

    def logits(self, example: Example) -> Floats:
        return _logits(example, self.head)


def find_suspects(
    real: Sequence[Example], simulated: Sequence[Example], share: float, seed: int
) -> tuple[set[str], Rough]:
    """Digests of the top `share` by a rough classifier, and of half as many by a rough bank."""
    head = train_head(simulated, ROUGH_EPOCHS, seed, members=1, hard_negatives=0)
    odds = [worst(log_odds(_logits(e, head))[e.load("labels") == ORDINARY]) for e in real]
    faulty = _top(np.array(odds), share)

    # Implants are each other's nearest neighbours, so those already found stay out of this bank.
    bank = fit_bank([e for e, out in zip(real, faulty, strict=True) if not out], ROUGH_BANK, seed)
    novelty = novelty_of(real, bank)
    low, middle, high = np.quantile(novelty, [0.16, 0.5, 0.84])
    devices = np.array([example.source.header.device or "" for example in real])
    for device in np.unique(devices):  # or a rare machine would be left out whole
        excuse = np.median(novelty[devices == device]) - middle
        novelty[devices == device] -= np.clip(excuse, 0, MOST_EXCUSE * (high - low) / 2)

    suspect = faulty | _top(novelty, share / 2)
    digests = {example.source.digest for example, out in zip(real, suspect, strict=True) if out}
    return digests, Rough(head, bank)


@torch.no_grad()
def _logits(example: Example, head: ArtefactHead) -> Floats:
    (logits,) = head(torch.from_numpy(example.load("patches")).float()[None])
    return np.asarray(logits[0].numpy())


def _top(values: Floats, share: float) -> Mask:
    return np.asarray(values > np.quantile(values, 1 - share))
