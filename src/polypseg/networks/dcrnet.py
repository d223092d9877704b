"""DCRNet (Yin et al., Duplex Contextual Relation Network for Polyp Segmentation).

This follows the paper, not its released code: the softmax runs over region vectors and never over the
batch, and the memory does not change at test time. docs/methods.md has the other choices:
- a batch's own vectors enter the queue before it is read;
- without the memory, a training image attends over its batch's vectors.
"""

from typing import Literal

import torch
from pydantic import NonNegativeInt
from torch import Tensor, distributed, nn
from torch.nn import functional

from polypseg.networks.backbones import StagedBackbone
from polypseg.networks.base import Network, NetworkSettings
from polypseg.networks.blocks import ConvNorm, as_map, join, pixels


class DcrNetSettings(NetworkSettings):
    backbone: str = "resnet34.a1_in1k"
    icr: bool = True
    ecr: bool = True
    # The length of the region memory; 0 turns it off.
    memory: NonNegativeInt = 40
    at_inference: Literal["own", "frozen"] = "own"


class InteriorContextualRelation(nn.Module):
    """ICR: position attention among the pixels of one image."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(channels, channels // 8, 1)
        self.key = nn.Conv2d(channels, channels // 8, 1, bias=False)  # a bias would cancel in the softmax
        self.value = nn.Conv2d(channels, channels, 1)
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        weights = (pixels(self.query(x)) @ self.key(x).flatten(2)).softmax(dim=-1)
        return x + self.gamma * as_map(weights @ pixels(self.value(x)), x)


class RegionMemory(nn.Module):
    """ROM: the latest region vectors, oldest first. They are buffers, so a checkpoint holds them."""

    queue: Tensor
    filled: Tensor

    def __init__(self, length: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("queue", torch.zeros(length, channels))
        self.register_buffer("filled", torch.zeros(length))

    @torch.no_grad()
    def push(self, vectors: Tensor) -> None:
        """Append (N, C) vectors, from every process when there are several, and drop the oldest."""
        vectors = vectors.float().contiguous()
        if distributed.is_available() and distributed.is_initialized():
            parts = [torch.empty_like(vectors) for _ in range(distributed.get_world_size())]
            distributed.all_gather(parts, vectors)
            vectors = torch.stack(parts, dim=1).flatten(0, 1)  # the order of the whole batch
        self.queue.copy_(torch.cat([self.queue, vectors])[len(vectors) :])
        self.filled.copy_(torch.cat([self.filled, vectors.new_ones(len(vectors))])[len(vectors) :])


class ExteriorContextualRelation(nn.Module):
    """ECR: each pixel attends over the region vectors of other images."""

    def __init__(self, channels: int, settings: DcrNetSettings) -> None:
        super().__init__()
        inner = channels // 2
        self.frozen = settings.at_inference == "frozen"
        self.features = ConvNorm(channels, channels)
        self.coarse = nn.Conv2d(channels, 1, 1)
        self.memory = RegionMemory(settings.memory, channels) if settings.memory else None
        self.psi = ConvNorm(channels, inner, 1)
        # No batch normalisation on the vectors: there may be only one.
        self.phi = nn.Sequential(nn.Linear(channels, inner), nn.ReLU())
        self.delta = nn.Sequential(nn.Linear(channels, inner), nn.ReLU())
        self.rho = nn.Sequential(nn.Conv2d(inner, channels, 1), nn.ReLU())
        self.fuse = ConvNorm(2 * channels, channels, 1)

    def forward(self, deepest: Tensor) -> tuple[Tensor, Tensor]:
        """The enriched features, and the coarse logits M."""
        x, coarse = self.features(deepest), self.coarse(deepest)
        regions = coarse.flatten(2).softmax(dim=-1) @ pixels(x)
        absent: Tensor | float = 0.0
        if self.memory is not None and (self.training or self.frozen):
            if self.training:
                self.memory.push(regions[:, 0])
            regions, absent = self.memory.queue[None].clone(), (self.memory.filled - 1) * 1e4
        elif self.training:
            regions = regions.transpose(0, 1)
        keys = self.phi(regions).transpose(1, 2)
        weights = (pixels(self.psi(x)) @ keys * keys.shape[1] ** -0.5 + absent).softmax(dim=-1)
        return self.fuse(join(x, self.rho(as_map(weights @ self.delta(regions), x)))), coarse


class DecoderBlock(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(ConvNorm(inputs, inputs // 4), ConvNorm(inputs // 4, outputs))

    def forward(self, input: Tensor) -> Tensor:
        return functional.interpolate(super().forward(input), scale_factor=2.0, mode="bilinear")


class DcrNet(Network):
    """Gives the coarse map (with ECR), then four side maps up to the input's size."""

    settings_type = DcrNetSettings

    def __init__(self, settings: DcrNetSettings, size: int, weights: str) -> None:
        super().__init__()
        self.backbone = StagedBackbone(settings.backbone, weights, size, 5)
        deepest, *skips = reversed(self.backbone.channels)
        self.interior = InteriorContextualRelation(deepest) if settings.icr else None
        self.exterior = ExteriorContextualRelation(deepest, settings) if settings.ecr else None
        widths = [512, 256, 128, 64, 64]
        self.first = DecoderBlock(deepest, widths[0])
        self.blocks = nn.ModuleList(DecoderBlock(widths[i] + skip, widths[i + 1]) for i, skip in enumerate(skips))
        self.heads = nn.ModuleList(
            nn.Sequential(ConvNorm(width, 32), nn.Dropout2d(0.1), nn.Conv2d(32, 1, 1)) for width in widths[1:]
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        deepest, *skips = reversed(self.backbone(images))
        x = deepest if self.interior is None else self.interior(deepest)
        maps = []
        if self.exterior is not None:
            exterior, coarse = self.exterior(deepest)
            x = exterior if self.interior is None else x + exterior
            maps.append(coarse)
        x = self.first(x)
        for block, head, skip in zip(self.blocks, self.heads, skips, strict=True):
            x = block(join(skip, x))
            maps.append(head(x))
        return maps
