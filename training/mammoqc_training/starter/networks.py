"""The general networks: first the bank and the classifier, then the small network from those."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from mammoqc.inference.patch_networks import BANK_FILE, HEAD_FILE, SMALL_NETWORK_FILE
from mammoqc_export.backbone import export_backbone
from mammoqc_export.network import export_network
from mammoqc_training.starter.backbone import Backbone
from mammoqc_training.starter.examples import Examples
from mammoqc_training.starter.imitation import fit_small_network
from mammoqc_training.starter.small_network import SmallNetwork
from mammoqc_training.starter.teacher import (
    answers_of,
    describe_examples,
    fit_general_bank,
    fit_general_head,
)
from mammoqc_training.teaching.bank import Bank
from mammoqc_training.teaching.head import ArtefactHead


@dataclass(frozen=True)
class Schedule:
    examples: int = 24_000
    classifier_epochs: int = 8
    small_network_epochs: int = 12
    bank: int = 8000


@dataclass(frozen=True)
class Networks:
    bank: Bank
    head: ArtefactHead
    small: SmallNetwork

    def export(self, pictures: Tensor, folder: Path) -> None:
        """`pictures` are a few scenes, on which each graph is checked."""
        patches = Backbone(torch.device("cpu"))(pictures).numpy()
        export_backbone(folder)
        self.bank.export(folder / BANK_FILE, patches)
        export_network(self.head, patches, ["logits"], folder / HEAD_FILE)
        outputs = ["logits", "distances", "features"]
        export_network(self.small, pictures.numpy(), outputs, folder / SMALL_NETWORK_FILE)


def fit_networks(examples: Examples, schedule: Schedule, seed: int) -> Networks:
    torch.manual_seed(seed)
    described = describe_examples(examples)
    faultless = torch.tensor([not faults for faults in examples.faults])
    bank = fit_general_bank(described, faultless, schedule.bank)
    head = fit_general_head(described, schedule.classifier_epochs)
    answers = answers_of(head, bank, described)
    small = fit_small_network(described, answers, schedule.small_network_epochs)
    return Networks(bank, head.cpu(), small.cpu())
