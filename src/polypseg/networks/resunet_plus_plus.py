"""ResUNet++ (Jha et al., ISM 2019): residual units, squeeze-and-excitation, ASPP and decoder attention."""

from itertools import pairwise

from pydantic import Field
from timm.layers import SEModule
from torch import Tensor, nn
from torch.nn import functional

from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.blocks import ConvNorm, join, resize_like


class ResUNetPlusPlusSettings(NetworkSettings):
    width: int = Field(16, ge=4)


def _preactivated(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False))


class ResidualUnit(nn.Module):
    """Ends in squeeze-and-excitation. The stem's first convolution has no activation before it."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, stem: bool = False) -> None:
        super().__init__()
        first = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False) if stem else _preactivated(inputs, outputs, stride)
        self.body = nn.Sequential(first, _preactivated(outputs, outputs))
        self.shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.excite = SEModule(outputs, rd_ratio=1 / 8)

    def forward(self, x: Tensor) -> Tensor:
        return self.excite(self.body(x) + self.shortcut(x))


class AtrousSpatialPyramidPooling(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(ConvNorm(inputs, outputs, 3, rate, relu=False) for rate in (1, 6, 12, 18))
        self.merge = nn.Conv2d(outputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(sum(branch(x) for branch in self.branches))


class AttentionUp(nn.Module):
    """One decoder level: the skip weights the deeper feature, which is then enlarged and joined with it."""

    def __init__(self, deeper: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.from_skip = _preactivated(skip, deeper)
        self.from_deeper = _preactivated(deeper, deeper)
        self.weigh = _preactivated(deeper, deeper)
        self.unit = ResidualUnit(deeper + skip, outputs)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        weights = self.weigh(functional.max_pool2d(self.from_skip(skip), 2) + self.from_deeper(x))
        return self.unit(join(skip, resize_like(x * weights, skip)))


class ResUNetPlusPlus(Network):
    settings_type = ResUNetPlusPlusSettings
    granule = 8

    def __init__(self, settings: ResUNetPlusPlusSettings, size: int, weights: str) -> None:
        super().__init__()
        widths = [settings.width * 2**level for level in range(5)]
        self.down = nn.ModuleList(
            [ResidualUnit(3, widths[0], stem=True), *(ResidualUnit(a, b, 2) for a, b in pairwise(widths[:4]))]
        )
        self.bridge = AtrousSpatialPyramidPooling(widths[3], widths[4])
        self.up = nn.ModuleList(AttentionUp(widths[i + 2], widths[i], widths[i + 1]) for i in (2, 1, 0))
        self.head = nn.Sequential(AtrousSpatialPyramidPooling(widths[1], widths[0]), nn.Conv2d(widths[0], 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        skips = [images]
        for unit in self.down:
            skips.append(unit(skips[-1]))
        x = self.bridge(skips.pop())
        for level in self.up:
            x = level(x, skips.pop())
        return [self.head(x)]
