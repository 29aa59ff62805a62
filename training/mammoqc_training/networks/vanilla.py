"""VanillaCVAE: five strided convolutions, and their mirror image."""

from itertools import pairwise

from torch import nn

from mammoqc_training.networks.cvae import CVAE
from mammoqc_training.paper_settings import NetworkSettings

BLOCKS = 5


def vanilla_cvae(settings: NetworkSettings) -> CVAE:
    widths = [settings.channels * 2**block for block in range(BLOCKS)]
    encoder = [_block(nn.Conv2d(a, b, 3, 2, 1, bias=False)) for a, b in pairwise([1, *widths])]
    decoder = [
        _block(nn.ConvTranspose2d(a, b, 3, 2, 1, 1, bias=False)) for a, b in pairwise(widths[::-1])
    ]
    # The last doubling, as four sub-pixel channels: a one-channel transposed convolution is slow.
    to_image = [nn.Conv2d(widths[0], 4, 3, padding=1), nn.PixelShuffle(2)]
    bottleneck = (widths[-1], settings.height >> BLOCKS, settings.width >> BLOCKS)
    return CVAE(
        nn.Sequential(*encoder), nn.Sequential(*decoder, *to_image), bottleneck, settings.latent
    )


def _block(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    return nn.Sequential(
        convolution, nn.BatchNorm2d(convolution.out_channels), nn.LeakyReLU(inplace=True)
    )
