"""AdamW with a rate for each depth of the backbone, and the schedule that scales them."""

import math
import re
from collections import defaultdict

import torch
from torch import nn

from polypseg.errors import UsageError
from polypseg.networks.backbones import TransformerBackbone
from polypseg.training.recipe import Optimizer

_PRETRAINED = "backbone.body."
_BLOCK = re.compile(r"backbone\.body\.blocks\.(\d+)\.")


def build_optimizer(network: nn.Module, settings: Optimizer) -> torch.optim.AdamW:
    """Also freezes the blocks that the recipe asks to. Without weight decay this is plain Adam."""
    backbone = getattr(network, "backbone", None)
    depth = len(backbone.body.blocks) if isinstance(backbone, TransformerBackbone) else 0
    if settings.frozen_blocks > depth:
        raise UsageError(f"optimizer.frozen_blocks is past the backbone's {depth} transformer blocks.")

    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        rate = settings.rate
        if name.startswith(_PRETRAINED):
            rate = settings.backbone_rate or rate
            if depth:
                level = _level(name, depth)
                rate *= settings.layer_decay ** (depth - level)
                parameter.requires_grad_(not settings.frozen_blocks or level > settings.frozen_blocks)
        if parameter.requires_grad:
            groups[rate, settings.weight_decay * name.endswith("weight") * (parameter.ndim > 1)].append(parameter)
    return torch.optim.AdamW(
        [{"params": group, "peak_rate": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
        fused=True,
    )


def _level(name: str, depth: int) -> int:
    """0 for the embeddings, then 1 to `depth` for the blocks; the final norm goes with the last."""
    block = _BLOCK.match(name)
    return int(block[1]) + 1 if block else depth * name.startswith(f"{_PRETRAINED}norm")


def rate_factor(progress: float, settings: Optimizer) -> float:
    """The share of the peak rate when `progress`, from 0 to 1, of the run is done."""
    if progress < settings.warmup:
        return max(progress / settings.warmup, 0.01)
    if settings.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (progress - settings.warmup) / (1 - settings.warmup))) / 2
