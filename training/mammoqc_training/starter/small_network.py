"""The small network: for each patch, what the backbone, its classifier and its bank would say."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from mammoqc.imaging.scene import GRID
from mammoqc_training.networks.mobilenet import WIDTHS, MobileNet

STRIDE = 16  # the picture is enlarged until a patch is this wide, like a cell of the third map
WIDTH = 112
FEATURES = 64  # the first dimensions of the bank's space
DISTANCE_UNIT = 0.1


class SmallNetwork(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.encoder = MobileNet()
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))
            for width in WIDTHS[1:]
        )
        self.place = nn.Parameter(torch.zeros(1, WIDTH, *GRID))
        self.mixers = nn.ModuleList([_mixer(), _mixer()])
        self.outputs = nn.Linear(WIDTH, classes + 1 + FEATURES)
        self.classes = classes

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, distances and features."""
        enlarged = interpolate(4 * pictures - 2, [STRIDE * side for side in GRID], mode="bilinear")
        coloured = enlarged.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        _, fine, medium, coarse = self.encoder(coloured)
        x = self.place + self.lateral[0](avg_pool2d(fine, 2)) + self.lateral[1](medium)
        x = x + interpolate(self.lateral[2](coarse), scale_factor=2.0, mode="bilinear")
        for mixer in self.mixers:
            x = x + mixer(x)
        outputs = self.outputs(x.flatten(2).mT).float()
        logits, distances, features = outputs.split([self.classes, 1, FEATURES], 2)
        return logits, DISTANCE_UNIT * distances.squeeze(2), features / FEATURES**0.5


def _mixer() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=WIDTH, bias=False),
        nn.BatchNorm2d(WIDTH),
        nn.Conv2d(WIDTH, 2 * WIDTH, 1),
        nn.ReLU(inplace=True),
        nn.Conv2d(2 * WIDTH, WIDTH, 1),
    )
