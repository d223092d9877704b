"""Attention U-Net (Oktay et al., 2018): a U-Net whose skips pass through additive attention gates.

Departure: it is two-dimensional, and gates at the skip's own resolution.
"""

from itertools import pairwise

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.blocks import ConvNorm, join, resize_like


class AttentionUNetSettings(NetworkSettings):
    width: int = Field(64, ge=4)


def _double(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(ConvNorm(inputs, outputs), ConvNorm(outputs, outputs))


class GatedUp(nn.Module):
    """One decoder level: the deeper feature decides how much of each skip pixel passes."""

    def __init__(self, deeper: int, width: int) -> None:
        super().__init__()
        self.up = ConvNorm(deeper, width)
        self.gate = nn.Sequential(ConvNorm(2 * width, width // 2, 1), nn.Conv2d(width // 2, 1, 1), nn.Sigmoid())
        self.merge = _double(2 * width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = self.up(resize_like(x, skip))
        return self.merge(join(skip * self.gate(join(skip, x)), x))


class AttentionUNet(Network):
    settings_type = AttentionUNetSettings
    granule = 16

    def __init__(self, settings: AttentionUNetSettings, size: int, weights: str) -> None:
        super().__init__()
        widths = [settings.width * 2**level for level in range(5)]
        self.down = nn.ModuleList(_double(*pair) for pair in pairwise([3, *widths]))
        self.up = nn.ModuleList(GatedUp(*pair) for pair in pairwise(reversed(widths)))
        self.head = nn.Conv2d(settings.width, 1, 1)

    def forward(self, images: Tensor) -> list[Tensor]:
        skips: list[Tensor] = []
        for level in self.down:
            skips.append(level(functional.max_pool2d(skips[-1], 2) if skips else images))
        x = skips.pop()
        for level in self.up:
            x = level(x, skips.pop())
        return [self.head(x)]
