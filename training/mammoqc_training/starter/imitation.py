"""Teaching the small network the examples' labels, and the answers of the backbone."""

import torch
from torch import Tensor
from torch.nn import functional

from mammoqc.artefacts import ARTEFACTS
from mammoqc.detectors.patch_findings import NOVEL_PATCHES
from mammoqc.progress import tracked
from mammoqc_training.hardware import training_device
from mammoqc_training.networks import mobilenet
from mammoqc_training.starter.backbone import occupied_patches
from mammoqc_training.starter.small_network import DISTANCE_UNIT, SmallNetwork
from mammoqc_training.starter.teacher import Answers, Described
from mammoqc_training.starter.variation import flipped, retoned
from mammoqc_training.teaching.artefact_training import patch_loss

BATCH = 64
RETONED_SHARE = 0.4  # of the examples, which have been given one look already
TEMPERATURE = 2.0  # of the classifier's logits, as the small network learns them
RATE, ENCODER_RATE = 3e-3, 1e-3


def fit_small_network(described: Described, answers: Answers, epochs: int) -> SmallNetwork:
    device, small = training_device(), SmallNetwork(1 + len(ARTEFACTS))
    small.encoder.load_published(mobilenet.WEIGHTS.fetch())
    for frozen in small.encoder.freeze_first_blocks():
        frozen.eval()
    small.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    order = torch.cat([torch.randperm(len(described.labels)) for _ in range(epochs)])
    batches = torch.split(order, BATCH)
    own = [value for name, value in small.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": own}, {"params": list(small.encoder.parameters())}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    peaks = [RATE, ENCODER_RATE]
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, peaks, len(batches), pct_start=0.07)
    stored = described.oblique, described.pictures, described.labels, *vars(answers).values()
    for batch in tracked(batches, "Teaching the small network", len(batches)):
        oblique, pictures, *by_patches = (values[batch].to(device) for values in stored)
        pictures, labels, *taught = flipped(oblique, pictures / 255, *by_patches)
        estimated = small(retoned(pictures, RETONED_SHARE))
        occupied = occupied_patches(pictures)
        imitation = _imitation_loss(estimated, Answers(*(t.float() for t in taught)), occupied)
        optimiser.zero_grad()
        (patch_loss(estimated[0], labels.long()) + imitation).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(small.parameters(), 5)
        optimiser.step()
        rates.step()
    return small.eval()


def _imitation_loss(estimated: tuple[Tensor, ...], taught: Answers, occupied: Tensor) -> Tensor:
    """Novel patches are few but decide the raw value, so each image's worst errors count again."""
    logits, distances, features = estimated
    ours, theirs = ((values / TEMPERATURE).log_softmax(2) for values in (logits, taught.logits))
    names = functional.kl_div(ours, theirs, reduction="none", log_target=True).sum(2)
    gaps = ((distances - taught.distances) / DISTANCE_UNIT).square() * occupied
    each = TEMPERATURE**2 * names + gaps + 2 * (features - taught.features).square().sum(2)
    return (each * occupied).sum() / occupied.sum() + 0.2 * gaps.topk(NOVEL_PATCHES).values.mean()
