"""Fitting the bank and the classifier on the backbone's features, and noting what they answer."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mammoqc.artefacts import ARTEFACTS, ORDINARY
from mammoqc.progress import tracked
from mammoqc_training.hardware import training_device
from mammoqc_training.starter.backbone import Backbone
from mammoqc_training.starter.examples import Examples
from mammoqc_training.starter.small_network import FEATURES
from mammoqc_training.starter.variation import flipped, retoned
from mammoqc_training.teaching.artefact_training import patch_loss
from mammoqc_training.teaching.bank import Bank, bank_of
from mammoqc_training.teaching.head import ArtefactHead

BATCH = 64
HEAD_WIDTH = 128
PATCHES_PER_CENTRE = 24


@dataclass(frozen=True)
class Described:
    """The examples, each in one more look, with the backbone's features."""

    pictures: Tensor  # (example, 1, row, column), as bytes
    labels: Tensor
    oblique: Tensor
    patches: Tensor


@dataclass(frozen=True)
class Answers:
    """For each example and patch, what the small network is to give."""

    logits: Tensor
    distances: Tensor
    features: Tensor


def describe_examples(examples: Examples) -> Described:
    device = training_device()
    backbone = Backbone(device)
    pictures, labels, oblique = (
        torch.tensor(array)
        for array in (examples.pictures[:, None], examples.labels, examples.oblique)
    )
    shape = backbone(pictures[:1].to(device) / 255).shape[1:]
    patches = torch.empty(len(pictures), *shape, dtype=torch.float16)
    batches = _batches(torch.arange(len(pictures)))
    for batch in tracked(batches, "Describing the examples", len(batches)):
        turned, labels[batch] = flipped(oblique[batch], pictures[batch] / 255, labels[batch])
        varied = (255 * retoned(turned.to(device))).round()
        pictures[batch] = varied.byte().cpu()
        with _half_precision(device):
            patches[batch] = backbone(varied / 255).half().cpu()
    return Described(pictures, labels, oblique, patches)


def fit_general_bank(described: Described, faultless: Tensor, size: int) -> Bank:
    places = ((described.labels == ORDINARY) & faultless[:, None]).flatten().nonzero()[:, 0]
    drawn = places[torch.randperm(len(places))[: PATCHES_PER_CENTRE * size]]
    return bank_of(described.patches.flatten(0, 1)[drawn].numpy(), size)


def fit_general_head(described: Described, epochs: int) -> ArtefactHead:
    device, count = training_device(), len(described.labels)
    head = ArtefactHead(described.patches[:200].float(), 1 + len(ARTEFACTS), HEAD_WIDTH).to(device)
    batches = _batches(torch.cat([torch.randperm(count) for _ in range(epochs)]))
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, len(batches), pct_start=0.1)
    for batch in tracked(batches, "Teaching the classifier", len(batches)):
        with _half_precision(device):
            members = head.each(described.patches[batch].to(device, torch.float32))
        labels = described.labels[batch].to(device).long()
        losses = [patch_loss(logits.float(), labels) for logits in members]
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        rates.step()
    return head.eval()


@torch.no_grad()
def answers_of(head: ArtefactHead, bank: Bank, described: Described) -> Answers:
    device = training_device()
    mean, projection, centres = (torch.from_numpy(a).to(device) for a in vars(bank).values())
    answers = []
    for batch in _batches(torch.arange(len(described.labels))):
        patches = described.patches[batch].to(device, torch.float32)
        with _half_precision(device):
            embedded = functional.normalize(((patches - mean) @ projection).float(), dim=2)
            found = head(patches)[0], 1 - (embedded @ centres.T).amax(2), embedded[..., :FEATURES]
        answers.append([values.half().cpu() for values in found])
    return Answers(*(torch.cat(values) for values in zip(*answers, strict=True)))


def _batches(indices: Tensor) -> tuple[Tensor, ...]:
    return torch.split(indices, BATCH)


def _half_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16)
