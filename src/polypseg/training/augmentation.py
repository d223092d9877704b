"""Random changes to a whole batch at once, on the device that trains."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.training.recipe import Augmentation


def augment(records: Tensor, size: int, settings: Augmentation) -> tuple[Tensor, Tensor]:
    """From (N, S, S, 4) uint8 records to (N, 3, size, size) images and (N, 1, size, size) masks, both 0 to 1."""
    planes = records.permute(0, 3, 1, 2).float()
    moved = functional.grid_sample(planes, _grid(planes, size, settings), align_corners=False).div_(255)
    images, masks = moved[:, :3], moved[:, 3:]
    if settings.colour:
        images = _degrade(_recolour(images, settings.colour), settings.colour)
    return images, masks


def _spread(like: Tensor, *shape: int) -> Tensor:
    """Uniform values from -1 to 1, with `shape` for each image of the batch."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def _sometimes(like: Tensor, chance: float) -> Tensor:
    """A strength from 0 to 1 for about `chance` of the images, and 0 for the rest."""
    return (_spread(like, 1, 1, 1) < 2 * chance - 1) * _spread(like, 1, 1, 1).abs()


def _smooth_field(like: Tensor, channels: int, cells: int, size: int) -> Tensor:
    coarse = functional.interpolate(_spread(like, channels, cells, cells), 32, mode="bicubic", align_corners=True)
    return functional.interpolate(coarse, size, mode="bilinear")


def _grid(planes: Tensor, size: int, settings: Augmentation) -> Tensor:
    """Where each output pixel comes from: all the geometry in one resampling."""
    low, high = map(math.log, settings.zoom)
    reach = torch.exp(-(low + high) / 2 - _spread(planes, 1) * (high - low) / 2)
    scale = reach * torch.exp(_spread(planes, 2) * settings.aspect / 2)
    if settings.flips:
        scale = torch.where(_spread(planes, 2) < 0, -scale, scale)
    angle = _spread(planes) * math.radians(settings.rotation)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
    # A zoomed-in window may roam over the whole frame.
    shift = _spread(planes, 2) * (2 * settings.shift + (1 - reach).relu()) * (settings.shift > 0)
    matrix = torch.cat([turn * scale[:, None], shift[..., None]], dim=2)
    grid = functional.affine_grid(matrix, [len(planes), 1, size, size], align_corners=False)
    if settings.warp:
        grid = grid + settings.warp * _smooth_field(planes, 2, 5, size).permute(0, 2, 3, 1)
    return grid


def _recolour(images: Tensor, strength: float) -> Tensor:
    """Other scopes' looks: another frame's colour balance, then gains, lighting, saturation and gamma."""
    mean = images.mean((2, 3), keepdim=True) + 0.02
    balance = mean / mean.mean(1, keepdim=True)
    gain = (balance.roll(1, 0) / balance) ** (strength * _sometimes(images, 0.6))
    gain = gain * torch.exp(strength * (0.1 * _spread(images, 3, 1, 1) + 0.3 * _spread(images, 1, 1, 1)))
    lighting = 1 + 0.5 * strength * _sometimes(images, 0.5) * _smooth_field(images, 1, 3, images.shape[-1])
    images = images * gain * lighting
    saturation = torch.exp(0.4 * strength * _spread(images, 1, 1, 1))
    images = torch.lerp(images.mean(1, keepdim=True), images, saturation).clamp_(1e-4, 1)
    return images.log_().mul_(torch.exp(0.35 * strength * _spread(images, 1, 1, 1))).exp_()


def _degrade(images: Tensor, strength: float) -> Tensor:
    """Blur or sharpening, and sensor noise."""
    size = images.shape[-1]
    blurred = functional.interpolate(functional.avg_pool2d(images, 3, 2, 1), size, mode="bilinear")
    images = torch.lerp(images, blurred, strength * (_sometimes(images, 0.4) - _sometimes(images, 0.2)))
    noise = _spread(images, 1, size, size) * (0.04 * strength * _sometimes(images, 0.3))
    return images.add_(noise).clamp_(0, 1)
