"""A network together with its input normalisation."""

import torch
from torch import Tensor, nn

from polypseg.model_info import ModelInfo
from polypseg.networks.base import Network


class Model(nn.Module):
    """What is exported: framed (N, H, W, 3) uint8 RGB in, the final (N, 1, h, w) logits out."""

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, network: Network, info: ModelInfo, shipped_as: str | None = None) -> None:
        super().__init__()
        self.network, self.info, self.shipped_as = network, info, shipped_as
        self.register_buffer("pixel_mean", torch.tensor(info.mean).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("pixel_std", torch.tensor(info.std).view(1, 3, 1, 1), persistent=False)

    def normalise(self, images: Tensor, full_scale: float = 1.0) -> Tensor:
        """The network's input, from (N, 3, H, W) values of 0 to `full_scale`."""
        return (images - self.pixel_mean * full_scale) / (self.pixel_std * full_scale)

    def forward(self, frames: Tensor) -> Tensor:
        return self.network(self.normalise(frames.permute(0, 3, 1, 2).float(), 255))[-1]
