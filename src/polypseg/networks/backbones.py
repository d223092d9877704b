"""Any timm model as a source of feature maps."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from polypseg.errors import PolypsegError, UsageError

RANDOM, PRETRAINED = "random", "pretrained"

# timm warns that the classifier's weights go unused, which is the intention here.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


def create(name: str, weights: str, **options: Any) -> Any:
    """A timm model whose `weights` are "pretrained" (from the hub), "random", or a local file."""
    if not timm.is_model(name):
        raise UsageError(f"timm has no backbone called {name}. `timm.list_models()` gives the names.")
    if weights == RANDOM:
        return timm.create_model(name, **options)
    overlay = None if weights == PRETRAINED else {"file": weights}
    if overlay and not Path(weights).is_file():
        raise UsageError(f'backbone_weights is "{PRETRAINED}", "{RANDOM}" or a file; {weights} is none of them.')
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    except Exception as error:  # the hub client raises many types
        raise PolypsegError(
            f"Cannot load the weights of {name} ({type(error).__name__}). Give a local file with "
            "--set backbone_weights=FILE, another backbone with --set network.backbone=NAME, or start "
            f"from random weights on purpose with --set backbone_weights={RANDOM}."
        ) from error


class StagedBackbone(nn.Module):
    """The last `count` stages of a CNN or a hierarchical transformer, finest first.

    `dilate` keeps the last one at stride 16, where the model can. A model with fewer stages has its finest enlarged.
    """

    granule = 32

    def __init__(self, name: str, weights: str, size: int, count: int, dilate: bool = False, **options: Any) -> None:
        super().__init__()
        options["features_only"] = True
        if _can_take(name, img_size=size):
            options["img_size"] = size
        if dilate and _can_take(name, output_stride=16):
            options["output_stride"] = 16
        with torch.device("meta"):
            stages = min(count, len(create(name, RANDOM, **options).feature_info.info))
        self.body = create(name, weights, out_indices=tuple(range(-stages, 0)), **options)
        self.channels_last = getattr(self.body, "output_fmt", None) == "NHWC"
        channels = self.body.feature_info.channels()
        self.channels: Sequence[int] = channels[:1] * (count - stages) + channels

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [each.permute(0, 3, 1, 2) if self.channels_last else each for each in self.body(images)]
        while len(maps) < len(self.channels):
            maps.insert(0, functional.interpolate(maps[0], scale_factor=2.0, mode="bilinear"))
        return maps


def _can_take(name: str, **option: Any) -> bool:
    try:
        with torch.device("meta"):
            create(name, RANDOM, **option)
    except (TypeError, AssertionError):
        return False
    return True


class TransformerBackbone(nn.Module):
    """Three maps from a plain ViT: blocks ½, ¾ and 1 of the way up, the first joined with the last and doubled.

    `blocks` keeps only the first so many, which is faster.
    """

    def __init__(self, name: str, weights: str, size: int, width: int, blocks: int | None, **options: Any) -> None:
        super().__init__()
        self.body = create(name, weights, num_classes=0, img_size=size, dynamic_img_size=True, **options)
        if blocks:
            if blocks > len(self.body.blocks):
                raise UsageError(f"network.blocks is past the {len(self.body.blocks)} blocks of {name}.")
            self.body.prune_intermediate_layers([blocks - 1])
        depth, embedding = len(self.body.blocks), self.body.embed_dim
        self.taps = [depth // 2 - 1, 3 * depth // 4 - 1, depth - 1]
        self.finest = nn.Sequential(nn.Conv2d(2 * embedding, 4 * width, 1), nn.PixelShuffle(2))
        self.channels: Sequence[int] = [width, embedding, embedding]
        self.granule: int = self.body.patch_embed.patch_size[0]

    def forward(self, images: Tensor) -> list[Tensor]:
        early, middle, late = self.body.forward_intermediates(images, self.taps, norm=True, intermediates_only=True)
        return [self.finest(torch.cat([early, late], dim=1)), middle, late]


def is_plain_vit(name: str) -> bool:
    with torch.device("meta"):
        return isinstance(create(name, RANDOM), VisionTransformer)
