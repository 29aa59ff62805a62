"""The small networks that name each patch from the backbone's features."""

import torch
from torch import Tensor, nn

from mammoqc.imaging.scene import GRID

HIDDEN = 96
DROPOUT = 0.2
# Networks that agree on simulations still differ on real faults, and their mean is steadier.
MEMBERS = 3


class Member(nn.Module):
    """A patch is judged with its neighbours, its place, and the scene as a whole."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, HIDDEN, bias=False)
        self.place = nn.Parameter(torch.zeros(GRID[0] * GRID[1], HIDDEN))
        self.neighbours = nn.Conv2d(HIDDEN, HIDDEN, 3, padding=1, groups=HIDDEN)
        self.scene = nn.Linear(HIDDEN, HIDDEN)
        self.name = nn.Sequential(
            nn.GELU(), nn.Linear(HIDDEN, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, classes)
        )

    def forward(self, features: Tensor) -> Tensor:
        weight: Tensor = self.embed.weight
        if self.training:  # whole features drop out, so that no single one is relied on
            weight = weight * nn.functional.dropout(torch.ones_like(weight[:1]), DROPOUT)
        own = nn.functional.gelu(features @ weight.T + self.place)
        grid = own.view(-1, *GRID, HIDDEN).permute(0, 3, 1, 2)
        around = self.neighbours(grid).permute(0, 2, 3, 1).flatten(1, 2)
        logits: Tensor = self.name(own + around + self.scene(own.mean(1, keepdim=True)))
        return logits


class ArtefactHead(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor, classes: int, members: int) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean((0, 1)))
        self.register_buffer("spread", sample.std((0, 1)) + 1e-3)
        self.members = nn.ModuleList(Member(sample.shape[2], classes) for _ in range(members))

    def each(self, patches: Tensor) -> list[Tensor]:
        """From (batch, patch, feature), every member's logits of (batch, patch, class)."""
        features = (patches - self.mean) / self.spread
        return [member(features) for member in self.members]

    def forward(self, patches: Tensor) -> tuple[Tensor]:
        return (torch.stack(self.each(patches)).mean(0),)
