"""The first 13 blocks of MobileNetV3-Large, with the names that its published weights use."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn

from mammoqc.inference.downloads import Download

WEIGHTS = Download(
    title="MobileNetV3",
    repository="timm/mobilenetv3_large_100.ra_in1k",
    revision="96f46a1c52932f27492dff66c72378eb99b443a7",
    sha256="f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    mebibytes=22,
    file_name="mobilenetv3-large.safetensors",
)
# For each block: its inner width, its output's width, its kernel, and the width of its gate.
STAGES = (
    ((64, 24, 3, 0), (72, 24, 3, 0)),
    ((72, 40, 5, 24), (120, 40, 5, 32), (120, 40, 5, 32)),
    ((240, 80, 3, 0), (200, 80, 3, 0), (184, 80, 3, 0), (184, 80, 3, 0)),
    ((480, 112, 3, 120), (672, 112, 3, 168)),
    ((672, 160, 5, 168),),
)
STRIDES = (2, 2, 2, 1, 2)
WIDTHS = (24, 40, 112, 160)  # of the maps at strides 4, 8, 16 and 32


class MobileNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(3, 16, 3, 2, 1, bias=False), nn.BatchNorm2d(16)
        self.blocks = nn.ModuleList([nn.Sequential(_Separable(16))])
        width = 16
        for number, (stage, stride) in enumerate(zip(STAGES, STRIDES, strict=True)):
            blocks = nn.Sequential()
            for inner, out, kernel, gate in stage:
                activation = nn.ReLU(inplace=True) if number < 2 else nn.Hardswish()
                step = 1 if len(blocks) else stride
                blocks.append(_Bottleneck(width, inner, out, kernel, step, gate, activation))
                width = out
            self.blocks.append(blocks)

    def load_published(self, path: Path) -> None:
        published = load_file(path)
        self.load_state_dict({name: published[name] for name in self.state_dict()})

    def freeze_first_blocks(self) -> list[nn.Module]:
        """They find plain edges, and at their resolution they are most of the cost of a step."""
        first = self.conv_stem, self.bn1, *self.blocks[:2]
        return [module.requires_grad_(False) for module in first]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [nn.functional.hardswish(self.bn1(self.conv_stem(pictures)))]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        return [maps[2], maps[3], maps[5], maps[6]]


class _Separable(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 3, 1, 1, groups=width, bias=False)
        self.conv_pw = nn.Conv2d(width, width, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.bn2(self.conv_pw(self.bn1(self.conv_dw(x)).relu_())))


class _Bottleneck(nn.Module):
    def __init__(
        self, width: int, inner: int, out: int, kernel: int, stride: int, gate: int, act: nn.Module
    ) -> None:
        super().__init__()
        self.conv_pw = nn.Conv2d(width, inner, 1, bias=False)
        self.conv_dw = nn.Conv2d(
            inner, inner, kernel, stride, kernel // 2, groups=inner, bias=False
        )
        self.conv_pwl = nn.Conv2d(inner, out, 1, bias=False)
        self.bn1, self.bn2, self.bn3 = map(nn.BatchNorm2d, (inner, inner, out))
        self.se = _Gate(inner, gate) if gate else nn.Identity()
        self.act, self.residual = act, stride == 1 and width == out

    def forward(self, x: Tensor) -> Tensor:
        inner = self.act(self.bn2(self.conv_dw(self.act(self.bn1(self.conv_pw(x))))))
        out: Tensor = self.bn3(self.conv_pwl(self.se(inner)))
        return out + x if self.residual else out


class _Gate(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.conv_reduce, self.conv_expand = nn.Conv2d(width, inner, 1), nn.Conv2d(inner, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        mean = nn.functional.adaptive_avg_pool2d(x, 1)
        return x * nn.functional.hardsigmoid(self.conv_expand(self.conv_reduce(mean).relu()))
