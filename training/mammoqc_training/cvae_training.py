"""The CVAE's training loop, which picks up from its last finished epoch."""

import copy
import hashlib
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from mammoqc.detectors.cvae import network_input
from mammoqc.errors import MammoqcError
from mammoqc.imaging import preprocessing
from mammoqc.progress import say, tracked
from mammoqc.storage import whole
from mammoqc_training.cache import Cache, Entry, batches
from mammoqc_training.hardware import training_device
from mammoqc_training.networks.cvae import CVAE, negative_elbo
from mammoqc_training.networks.resnet import resnet_cvae
from mammoqc_training.networks.vanilla import vanilla_cvae
from mammoqc_training.settings import TrainSettings
from mammoqc_training.split import Split, at_most

ARCHITECTURES = {"vanilla": vanilla_cvae, "resnet": resnet_cvae}
MOST_VALIDATION_IMAGES = 2000


@dataclass(frozen=True)
class TrainedCvae:
    network: CVAE
    history: list[dict[str, float]]  # per epoch: training and validation loss, learning rate
    device: str
    checkpoint: Path


def train_cvae(split: Split, cache: Cache, settings: TrainSettings) -> TrainedCvae:
    trainer = _Trainer(cache, settings)
    folder = cache.folder / "checkpoints" / run_name(split, settings)
    checkpoint = folder / f"{settings.epochs}.pt"  # so that a short run never overwrites a long one
    if trainer.resume(folder):
        say(f"Resuming after epoch {len(trainer.history)}.")
    validation = at_most(split.validation, MOST_VALIDATION_IMAGES)
    while len(trainer.history) < settings.epochs:
        trainer.run_epoch(split.training, validation)
        trainer.save(checkpoint)
    return TrainedCvae(trainer.network.eval(), trainer.history, trainer.device.type, checkpoint)


class _Trainer:
    def __init__(self, cache: Cache, settings: TrainSettings) -> None:
        self.cache, self.settings = cache, settings
        self.device = training_device()
        torch.manual_seed(settings.seed)
        self.network = ARCHITECTURES[settings.network.architecture](settings.network)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.Adam(
            self.network.parameters(), settings.learning_rate, amsgrad=True, fused=True
        )
        self.schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.5, patience=5
        )
        self.history: list[dict[str, float]] = []

    def run_epoch(self, training: Sequence[Entry], validation: Sequence[Entry]) -> None:
        epoch = len(self.history) + 1
        name = f"Epoch {epoch}/{self.settings.epochs}"
        # Each epoch has its own seed, so a resumed run ends with the same weights.
        random = np.random.default_rng([self.settings.seed, epoch])
        torch.manual_seed(int(random.integers(2**63)))
        shuffled = [training[i] for i in random.permutation(len(training))]
        size = min(self.settings.batch_size, len(shuffled))
        full_batches = batches(shuffled, size)[: len(shuffled) // size]

        self.network.train()
        losses = []
        for images in tracked(self._load(full_batches), name, len(full_batches)):
            loss = negative_elbo(images, *self.network(images)).mean()
            self.optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimiser.step()
            losses.append(loss.item())

        trained, held_out = float(np.mean(losses)), self._validate(validation)
        if not math.isfinite(trained + held_out):
            raise MammoqcError(f"training diverged in epoch {epoch}. Lower learning_rate.")
        rate = self.optimiser.param_groups[0]["lr"]
        self.history.append({"training": trained, "validation": held_out, "learning_rate": rate})
        self.schedule.step(held_out)
        say(f"{name}: loss {trained:.1f}, on validation patients {held_out:.1f}")

    def save(self, path: Path) -> None:
        state = {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "schedule": self.schedule.state_dict(),
            "history": self.history,
        }
        with whole(path) as partial:
            torch.save(state, partial)

    def resume(self, folder: Path) -> bool:
        """Take up the checkpoint that has come furthest without passing the last epoch."""
        states = [
            torch.load(path, "cpu", weights_only=True, mmap=True) for path in folder.glob("*.pt")
        ]
        usable = [state for state in states if len(state["history"]) <= self.settings.epochs]
        if not usable:
            return False
        state = copy.deepcopy(max(usable, key=lambda state: len(state["history"])))  # off the file
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.schedule.load_state_dict(state["schedule"])
        self.history = state["history"]
        return True

    @torch.no_grad()
    def _validate(self, entries: Sequence[Entry]) -> float:
        self.network.eval()
        loaded = self._load(batches(entries, self.settings.batch_size))
        return torch.cat([negative_elbo(x, *self.network(x)) for x in loaded]).mean().item()

    def _load(self, groups: list[Sequence[Entry]]) -> Iterator[torch.Tensor]:
        """Read each batch from disk while the one before it is in use."""

        def read(group: Sequence[Entry]) -> torch.Tensor:
            crops = [self.cache.crop(entry) for entry in group]
            images = torch.from_numpy(network_input(crops, self.settings.network.shape))
            return images.to(self.device, memory_format=torch.channels_last)

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(read, groups[0])
            for group in groups[1:]:
                ready, coming = coming, reader.submit(read, group)
                yield ready.result()
            yield coming.result()


def run_name(split: Split, settings: TrainSettings) -> str:
    """A digest of all that shapes a run but its length, so that no run resumes a different one."""
    shaping = settings.model_dump_json(include={"seed", "batch_size", "learning_rate", "network"})
    digest = hashlib.sha256(f"{preprocessing.VERSION}/{shaping}".encode())
    for entries in (split.training, split.validation):
        digest.update(f"/{''.join(entry.digest for entry in entries)}".encode())
    return digest.hexdigest()[:16]
