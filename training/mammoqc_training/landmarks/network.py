"""The landmark network: an encoder, a decoder that draws the maps, and a head for the signs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from mammoqc.measurements.landmark_network import MAPS, SHAPE, SIGNS
from mammoqc_training.networks.mobilenet import WIDTHS, MobileNet

DECODER_WIDTHS = (24, 48, 64, 96)  # at strides 4, 8, 16 and 32


class LandmarkNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = MobileNet()
        fine, medium, coarse, coarsest = DECODER_WIDTHS
        self.lateral = nn.ModuleList(map(_pointwise, WIDTHS, DECODER_WIDTHS))
        # Tells each cell where it is: the muscle is at the top, and the chest wall on the left.
        self.place = nn.Parameter(torch.zeros(1, coarsest, SHAPE[0] // 32, SHAPE[1] // 32))
        self.context = nn.Sequential(_mix(coarsest, coarsest, 7), _mix(coarsest, coarse, 7))
        self.mixers = nn.ModuleList(
            [_mix(fine, fine, 3), _mix(medium, fine, 5), _mix(coarse, medium, 5)]
        )
        self.maps = nn.Conv2d(fine, len(MAPS), 3, padding=1)
        self.signs = nn.Sequential(
            nn.Linear(WIDTHS[-1] + 2 * coarse + medium + 2 * (fine + medium), 128),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(128, len(SIGNS)),
        )

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder((4 * pictures - 2).contiguous(memory_format=torch.channels_last))
        lateral = [layer(x) for layer, x in zip(self.lateral, encoded, strict=True)]
        context = self.context(lateral[3] + self.place)
        coarse = self.mixers[2](lateral[2] + _double(context))
        medium = self.mixers[1](lateral[1] + _double(coarse))
        fine = self.mixers[0](lateral[0] + _double(medium))
        maps = self.maps(fine)

        # Whether the nipple is in profile, or the fold open, shows only at those two points.
        points = maps[:, :2].detach().flatten(2).softmax(2)
        cells = nn.functional.avg_pool2d(points.unflatten(2, maps.shape[2:]), 4).flatten(2) * 16
        summary = [
            encoded[3].mean((2, 3)),
            context.mean((2, 3)),
            context.amax((2, 3)),
            coarse.amax((2, 3)),
            (points @ fine.flatten(2).mT).flatten(1),
            (cells @ coarse.flatten(2).mT).flatten(1),
        ]
        return maps, self.signs(torch.cat(summary, 1))


def _pointwise(width: int, out: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(width, out, 1, bias=False), nn.BatchNorm2d(out))


def _mix(width: int, out: int, kernel: int) -> nn.Module:
    spatial = nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width, bias=False)
    return nn.Sequential(nn.ReLU(), spatial, _pointwise(width, out), nn.ReLU(inplace=True))


def _double(x: Tensor) -> Tensor:
    return interpolate(x, scale_factor=2.0, mode="bilinear")
