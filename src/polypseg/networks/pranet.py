"""PraNet (Fan et al., MICCAI 2020): a parallel partial decoder, then three reverse-attention stages.

Departure: its last convolutions give plain logits, with a bias in place of batch normalisation.
"""

from torch import Tensor, nn

from polypseg.networks.backbones import StagedBackbone
from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.blocks import ConvNorm, join, resize_like

_WIDTH = 32


class PraNetSettings(NetworkSettings):
    backbone: str = "res2net50d"


def _linear(inputs: int, outputs: int, kernel: int | tuple[int, int] = 3, dilation: int = 1) -> ConvNorm:
    return ConvNorm(inputs, outputs, kernel, dilation, relu=False)


class ReceptiveFieldBlock(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList([_linear(inputs, _WIDTH, 1)])
        for reach in (3, 5, 7):
            self.branches.append(
                nn.Sequential(
                    _linear(inputs, _WIDTH, 1),
                    _linear(_WIDTH, _WIDTH, (1, reach)),
                    _linear(_WIDTH, _WIDTH, (reach, 1)),
                    _linear(_WIDTH, _WIDTH, dilation=reach),
                )
            )
        self.merge = _linear(4 * _WIDTH, _WIDTH)
        self.shortcut = _linear(inputs, _WIDTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.merge(join(*(branch(x) for branch in self.branches))) + self.shortcut(x)).relu()


class PartialDecoder(nn.Module):
    """Deeper maps gate finer ones by multiplication; the three are then joined into the global map."""

    def __init__(self) -> None:
        super().__init__()
        self.lift = nn.ModuleList(_linear(width, width) for width in [_WIDTH] * 4 + [2 * _WIDTH])
        self.middle = _linear(2 * _WIDTH, 2 * _WIDTH)
        self.head = nn.Sequential(
            _linear(3 * _WIDTH, 3 * _WIDTH), _linear(3 * _WIDTH, 3 * _WIDTH), nn.Conv2d(3 * _WIDTH, 1, 1)
        )

    def forward(self, fine: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        deep = resize_like(deep, middle)
        gated = fine * self.lift[1](resize_like(deep, fine)) * self.lift[2](resize_like(middle, fine))
        joined = self.middle(join(middle * self.lift[0](deep), self.lift[3](deep)))
        return self.head(join(gated, self.lift[4](resize_like(joined, fine))))


class ReverseAttention(nn.Module):
    """Corrects the logits from the features that lie outside the present estimate."""

    def __init__(self, inputs: int, width: int, kernel: int, depth: int, last_kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _linear(inputs, width, 1),
            *(ConvNorm(width, width, kernel) for _ in range(depth)),
            nn.Conv2d(width, 1, last_kernel, padding=last_kernel // 2),
        )

    def forward(self, stage: Tensor, logits: Tensor) -> Tensor:
        logits = resize_like(logits, stage)
        return logits + self.body(stage * (1 - logits.sigmoid()))


class PraNet(Network):
    settings_type = PraNetSettings

    def __init__(self, settings: PraNetSettings, size: int, weights: str) -> None:
        super().__init__()
        self.backbone = StagedBackbone(settings.backbone, weights, size, 3)
        fine, middle, deep = self.backbone.channels
        self.fields = nn.ModuleList(ReceptiveFieldBlock(inputs) for inputs in (fine, middle, deep))
        self.decoder = PartialDecoder()
        self.reverse = nn.ModuleList(
            [ReverseAttention(deep, 256, 5, 3, 1), *(ReverseAttention(c, 64, 3, 2, 3) for c in (middle, fine))]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        stages = self.backbone(images)
        maps = [self.decoder(*(field(stage) for field, stage in zip(self.fields, stages, strict=True)))]
        for attend, stage in zip(self.reverse, reversed(stages), strict=True):
            maps.append(attend(stage, maps[-1]))
        return maps
