"""The small networks that name each patch from the backbone's features."""

from typing import Self

import torch
from torch import Tensor, nn

from mammoqc.imaging.scene import GRID

DROPOUT = 0.2
# Networks that agree on simulations still differ on real faults, and their mean is steadier.
MEMBERS = 3


class Member(nn.Module):
    """A patch is judged with its neighbours, its place, and the scene as a whole."""

    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, hidden, bias=False)
        self.place = nn.Parameter(torch.zeros(GRID[0] * GRID[1], hidden))
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.scene = nn.Linear(hidden, hidden)
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(hidden, hidden), nn.GELU())
        self.logits = nn.Linear(hidden, classes)

    def forward(self, features: Tensor) -> Tensor:
        weight: Tensor = self.embed.weight
        if self.training:  # whole features drop out, so that no single one is relied on
            weight = weight * nn.functional.dropout(torch.ones_like(weight[:1]), DROPOUT)
        own = nn.functional.gelu(features @ weight.T + self.place)
        grid = torch.unflatten(own, 1, GRID).permute(0, 3, 1, 2)
        around = self.neighbours(grid).permute(0, 2, 3, 1).flatten(1, 2)
        logits: Tensor = self.logits(self.mix(own + around + self.scene(own.mean(1, keepdim=True))))
        return logits


class ArtefactHead(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor, classes: int, hidden: int = 64) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean((0, 1)))
        self.register_buffer("spread", sample.std((0, 1)) + 1e-3)
        self.members = nn.ModuleList(
            Member(sample.shape[2], hidden, classes) for _ in range(MEMBERS)
        )

    def zeroed(self) -> Self:
        """Make every logit zero."""
        for name, parameter in self.named_parameters():
            if ".logits." in name:
                nn.init.zeros_(parameter)
        return self

    def each(self, patches: Tensor) -> list[Tensor]:
        """From (batch, patch, feature), every member's logits of (batch, patch, class)."""
        features = (patches - self.mean) / self.spread
        return [member(features) for member in self.members]

    def forward(self, patches: Tensor) -> tuple[Tensor]:
        return (torch.stack(self.each(patches)).mean(0),)
