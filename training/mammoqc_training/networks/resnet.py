"""ResNetCVAE: an 18-layer residual encoder, and its mirror image."""

from torch import Tensor, nn

from mammoqc_training.networks.cvae import CVAE
from mammoqc_training.paper_settings import NetworkSettings

STAGES = 4  # of two blocks each
SHRINK = 32  # by 4 in the stem, and by 2 in each stage but the first


def resnet_cvae(settings: NetworkSettings) -> CVAE:
    widths = [settings.channels * 2**stage for stage in range(STAGES)]
    first = widths[0]
    encoder = [_convolution(1, first, 3, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    decoder: list[nn.Module] = []
    for narrow, wide in zip([first, *widths], widths, strict=False):
        encoder += [_Residual(narrow, wide, stride=wide // narrow), _Residual(wide, wide)]
        growth = [nn.Upsample(scale_factor=2)] if wide > narrow else []
        decoder[:0] = [_Residual(wide, wide), *growth, _Residual(wide, narrow)]
    to_image = [nn.Conv2d(first, 16, 3, padding=1), nn.PixelShuffle(4)]
    bottleneck = (widths[-1], settings.height // SHRINK, settings.width // SHRINK)
    return CVAE(
        nn.Sequential(*encoder), nn.Sequential(*decoder, *to_image), bottleneck, settings.latent
    )


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.change = nn.Sequential(
            _convolution(inputs, outputs, 3, stride),
            nn.ReLU(inplace=True),
            _convolution(outputs, outputs, 3),
        )
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else _convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.relu(self.change(features) + self.shortcut(features))


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )
