"""The small network that names each patch from the backbone's features."""

import torch
from torch import Tensor, nn

from mammoqc.scene import GRID

HIDDEN = 96


class ArtefactHead(nn.Module):
    """A patch is judged with its neighbours, its place, and the scene as a whole."""

    mean: Tensor
    spread: Tensor

    def __init__(self, mean: Tensor, spread: Tensor, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("spread", spread)
        self.embed = nn.Linear(len(mean), HIDDEN)
        self.place = nn.Parameter(torch.zeros(GRID[0] * GRID[1], HIDDEN))
        self.neighbours = nn.Conv2d(HIDDEN, HIDDEN, 3, padding=1, groups=8)
        self.scene = nn.Linear(HIDDEN, HIDDEN)
        self.name = nn.Sequential(
            nn.GELU(), nn.Linear(HIDDEN, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, classes)
        )

    def forward(self, patches: Tensor) -> tuple[Tensor]:
        """(batch, patch, feature) to logits of (batch, patch, class)."""
        features = (patches - self.mean) / self.spread
        if self.training:  # whole features drop out, so that no single one is relied on
            features = features * nn.functional.dropout(torch.ones_like(features[:, :1]), 0.2)
        own = nn.functional.gelu(self.embed(features) + self.place)
        grid = own.view(-1, *GRID, HIDDEN).permute(0, 3, 1, 2)
        around = self.neighbours(grid).permute(0, 2, 3, 1).flatten(1, 2)
        return (self.name(own + around + self.scene(own.mean(1, keepdim=True))),)
