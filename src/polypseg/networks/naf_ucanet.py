"""NAF_UCANet (Information 14(7):362, 2023). Equation numbers are the paper's.

The paper gives no wiring, so it follows UACANet. docs/methods.md has the reason for each choice:
- the last CNN stage is dilated, and each SPACA-e has three branches, with dilations 3, 5 and 7;
- SPACA adds its input to the two attentions, and channel attention starts as the identity;
- region vectors are weighted means, not sums, and eq. 10 uses δ(v_u);
- each UCA stage adds its correction at the finest map's size.
"""

from typing import Literal

import torch
from pydantic import Field, PositiveInt
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional

from polypseg.errors import UsageError
from polypseg.networks.backbones import StagedBackbone, TransformerBackbone, is_plain_vit
from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.blocks import ConvNorm, as_map, join, pixels, resize_like


class NafUcaNetSettings(NetworkSettings):
    backbone: str = "res2net50d"
    dilate: bool = True
    blocks: int | None = Field(None, ge=4)
    drop_path: float = Field(0.0, ge=0, lt=1)
    width: int = Field(32, ge=4)
    # One SPACA-e branch per dilation.
    branches: tuple[PositiveInt, ...] = Field((3, 5, 7), min_length=1)
    naf: bool = True
    spaca: bool = True
    uca: bool = True


class SimpleGate(nn.Module):
    """Eq. 3: the product of the two halves of the channels."""

    def forward(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, dim=1)
        return first * second


class SimplifiedChannelAttention(nn.Module):
    """Eq. 4: each channel times a linear function of all the channel means, with no sigmoid."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels, channels, 1)
        nn.init.normal_(self.mix.weight, std=0.01)
        assert self.mix.bias is not None
        nn.init.ones_(self.mix.bias)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.mix(x.mean((2, 3), keepdim=True))


class NafBlock(nn.Module):
    """The nonlinear-activation-free block: gated spatial mixing, then gated channel mixing."""

    def __init__(self, channels: int, dilation: int = 1) -> None:
        super().__init__()
        wide = 2 * channels
        self.spatial = nn.Sequential(
            LayerNorm2d(channels),
            nn.Conv2d(channels, wide, 1),
            nn.Conv2d(wide, wide, 3, padding=dilation, dilation=dilation, groups=wide),
            SimpleGate(),
            SimplifiedChannelAttention(channels),
            nn.Conv2d(channels, channels, 1),
        )
        self.pointwise = nn.Sequential(
            LayerNorm2d(channels), nn.Conv2d(channels, wide, 1), SimpleGate(), nn.Conv2d(channels, channels, 1)
        )
        self.beta = nn.Parameter(torch.full((channels, 1, 1), 0.5))
        self.gamma = nn.Parameter(torch.full((channels, 1, 1), 0.5))

    def forward(self, x: Tensor) -> Tensor:
        y = x + self.beta * self.spatial(x)
        return y + self.gamma * self.pointwise(y)


class AxialAttention(nn.Module):
    """Self-attention among the pixels of one column ("height") or one row ("width")."""

    def __init__(self, channels: int, axis: Literal["height", "width"]) -> None:
        super().__init__()
        self.axis = axis
        self.sizes = [channels // 4, channels // 4, channels]
        self.project = nn.Conv2d(channels, sum(self.sizes), 1)

    def forward(self, x: Tensor) -> Tensor:
        """(N, H, W, C) in and out: with the channels last, turning columns into rows is a cheap copy."""
        projected = functional.linear(x, self.project.weight.flatten(1), self.project.bias)
        lines = projected.transpose(1, 2) if self.axis == "height" else projected
        query, key, value = lines.split(self.sizes, dim=-1)
        mixed = (query * self.sizes[0] ** -0.5 @ key.transpose(-1, -2)).softmax(dim=-1) @ value
        return mixed.transpose(1, 2) if self.axis == "height" else mixed


class SimpleParallelAxialChannelAttention(nn.Module):
    """SPACA: both axial attentions on one input, summed, then channel attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.height = AxialAttention(channels, "height")
        self.width = AxialAttention(channels, "width")
        self.channel = SimplifiedChannelAttention(channels)

    def forward(self, x: Tensor) -> Tensor:
        last = x.permute(0, 2, 3, 1)
        # Reshaping keeps ONNX Runtime from merging the two transposes into one that is ten times slower.
        attended = (self.height(last) + self.width(last)).flatten(1, 2)
        return self.channel(x + as_map(attended, x))


def _spaca(settings: NafUcaNetSettings) -> nn.Module:
    return SimpleParallelAxialChannelAttention(settings.width) if settings.spaca else nn.Identity()


class SpacaEncoder(nn.Module):
    """SPACA-e: one backbone stage, reduced to the decoder's width and enriched by parallel branches."""

    def __init__(self, inputs: int, settings: NafUcaNetSettings) -> None:
        super().__init__()
        width = settings.width
        self.reduce = ConvNorm(inputs, width, 1, relu=False)
        self.branches = nn.ModuleList(
            nn.Sequential(
                NafBlock(width, dilation) if settings.naf else ConvNorm(width, width, dilation=dilation),
                _spaca(settings),
            )
            for dilation in settings.branches
        )
        self.merge = ConvNorm(len(self.branches) * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x)
        return x + self.merge(join(*(branch(x) for branch in self.branches)))


class SpacaDecoder(nn.Module):
    """SPACA-d: the three encoded stages to one feature map and the first logits."""

    def __init__(self, settings: NafUcaNetSettings) -> None:
        super().__init__()
        width = settings.width
        self.body = nn.Sequential(ConvNorm(3 * width, width, 1), _spaca(settings), ConvNorm(width, width))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, stages: list[Tensor]) -> tuple[Tensor, Tensor]:
        feature = self.body(join(*stages))
        return feature, self.head(feature)


class UncertaintyContextAttention(nn.Module):
    """UCA, eq. 5 to 11: each pixel as a blend of the foreground, background and uncertain regions."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.phi = nn.Conv2d(inputs, width, 1)
        self.delta = nn.Linear(inputs, width, bias=False)  # a bias would cancel in the softmax
        self.sigma = nn.Linear(inputs, width)
        self.tau = nn.Conv2d(width, width, 1)

    @staticmethod
    def region_vectors(x: Tensor, logits: Tensor) -> Tensor:
        """(N, 3, C): the mean feature of the foreground, the background and the uncertain region."""
        lean = logits.sigmoid() - 0.5
        regions = torch.cat([lean.relu(), (-lean).relu(), 0.5 - lean.abs()], dim=1).flatten(2)
        # The small constant lets a vanishing region fade to zero rather than jump.
        return regions / (regions.sum(dim=2, keepdim=True) + 0.01) @ pixels(x)

    def forward(self, x: Tensor, logits: Tensor) -> Tensor:
        vectors = self.region_vectors(x, logits)
        similarity = (self.delta(vectors) @ self.phi(x).flatten(2)).softmax(dim=1)
        return self.tau(as_map(similarity.transpose(1, 2) @ self.sigma(vectors), x))


class Refinement(nn.Module):
    """One decoder stage: UCA on a backbone stage and the previous feature, giving a correction to the logits."""

    def __init__(self, settings: NafUcaNetSettings) -> None:
        super().__init__()
        width = settings.width
        self.context = UncertaintyContextAttention(2 * width, width) if settings.uca else None
        self.body = nn.Sequential(ConvNorm((2 + settings.uca) * width, width, 1), ConvNorm(width, width))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, stage: Tensor, feature: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        x = join(stage, feature)
        if self.context is not None:
            x = join(x, self.context(x, resize_like(logits, x)))
        feature = self.body(x)
        return feature, logits + resize_like(self.head(feature), logits)


def _backbone(settings: NafUcaNetSettings, size: int, weights: str) -> StagedBackbone | TransformerBackbone:
    """Three maps, finest first."""
    # Not every timm model takes this option, so it is passed only when it is wanted.
    options = {"drop_path_rate": settings.drop_path} if settings.drop_path else {}
    if is_plain_vit(settings.backbone):
        return TransformerBackbone(settings.backbone, weights, size, settings.width, settings.blocks, **options)
    if settings.blocks:
        raise UsageError(f"network.blocks is for a plain ViT, and {settings.backbone} is not one.")
    return StagedBackbone(settings.backbone, weights, size, 3, settings.dilate, **options)


class NafUcaNet(Network):
    """Gives four logit maps at the finest stage's size: SPACA-d's, then one per UCA stage."""

    settings_type = NafUcaNetSettings

    def __init__(self, settings: NafUcaNetSettings, size: int, weights: str) -> None:
        super().__init__()
        self.backbone = _backbone(settings, size, weights)
        self.granule = self.backbone.granule
        self.encoders = nn.ModuleList(SpacaEncoder(inputs, settings) for inputs in self.backbone.channels)
        self.decoder = SpacaDecoder(settings)
        self.refinements = nn.ModuleList(Refinement(settings) for _ in range(3))
        # Polyps cover about a tenth of a frame; starting there spares the first steps.
        assert self.decoder.head.bias is not None
        nn.init.constant_(self.decoder.head.bias, -2.0)

    def forward(self, images: Tensor) -> list[Tensor]:
        stages = [encode(stage) for encode, stage in zip(self.encoders, self.backbone(images), strict=True)]
        feature, logits = self.decoder(stages)
        maps = [logits]
        for refine, stage in zip(self.refinements, reversed(stages), strict=True):
            feature, logits = refine(stage, feature, logits)
            maps.append(logits)
        return maps
