"""Random changes to a whole batch at once, on the device that trains."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.training.recipe import Augmentation

# A close-up shows at least this share of the frame's side.
_CLOSEST = 0.3


def augment(records: Tensor, size: int, settings: Augmentation) -> tuple[Tensor, Tensor]:
    """From (N, S, S, 4) uint8 records to (N, 3, size, size) images and (N, 1, size, size) masks, both 0 to 1."""
    planes = records.permute(0, 3, 1, 2).float()
    reach, centre = _windows(planes, settings)
    grids = _grids(planes, reach, centre, size, settings)
    sides = (size / reach).flatten().tolist()
    moved = torch.cat([_resample(*each) for each in zip(planes, grids, sides, strict=True)]).div_(255)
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


def _chosen(like: Tensor, chance: float) -> Tensor:
    """(N, 1): true for about `chance` of the images."""
    return torch.rand(len(like), 1, device=like.device) < chance


def _windows(planes: Tensor, settings: Augmentation) -> tuple[Tensor, Tensor]:
    """What to show of each frame, whose sides run from -1 to 1: the (N, 1) half side and the (N, 2) centre."""
    low, high = map(math.log, settings.zoom)
    reach = torch.exp(-(low + high) / 2 - _spread(planes, 1) * (high - low) / 2)
    # A zoomed-in window may roam over the whole frame.
    centre = _spread(planes, 2) * (2 * settings.shift + (1 - reach).relu()) * (settings.shift > 0)
    if not settings.close_ups:
        return reach, centre

    # In a close-up the polyp fills the view. Polyp-free frames get them too, or the blur would mean "polyp".
    masks = planes[:, 3] / 255
    area = masks.mean((1, 2))[:, None]
    places = torch.linspace(-1, 1, masks.shape[-1], device=masks.device)
    polyp_centre = torch.stack([masks.mean(1) @ places, masks.mean(2) @ places], dim=1) / area.clamp(min=1e-6)
    polyp_side = torch.where(area > 0, area.sqrt(), 0.4)
    close_reach = (polyp_side * (1.2 + 0.3 * _spread(planes, 1))).clamp(_CLOSEST, 1)
    close_centre = (polyp_centre + 0.3 * close_reach * _spread(planes, 2)).clamp(close_reach - 1, 1 - close_reach)
    close = _chosen(planes, settings.close_ups)
    return torch.where(close, close_reach, reach), torch.where(close, close_centre, centre)


def _grids(planes: Tensor, reach: Tensor, centre: Tensor, size: int, settings: Augmentation) -> Tensor:
    """Where each output pixel comes from: all the geometry in one resampling."""
    scale = reach * torch.exp(_spread(planes, 2) * settings.aspect / 2)
    if settings.flips:
        scale = torch.where(_spread(planes, 2) < 0, -scale, scale)
    degrees = _spread(planes, 1) * settings.rotation
    degrees = torch.where(_chosen(planes, settings.quarter_turns), 90 * (degrees / 90).round(), degrees)
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    turn = torch.cat([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
    matrix = torch.cat([turn * scale[:, None], centre[..., None]], dim=2)
    grids = functional.affine_grid(matrix, [len(planes), 1, size, size], align_corners=False)
    if settings.warp:
        grids = grids + settings.warp * _smooth_field(planes, 2, 5, size).permute(0, 2, 3, 1)
    return grids


def _resample(frame: Tensor, grid: Tensor, side: float) -> Tensor:
    """`side` is the whole frame's size in output pixels. A larger frame is shrunk first, or it would alias."""
    batch = frame[None]
    if frame.shape[-1] > 1.2 * side:
        batch = functional.interpolate(batch, round(1.2 * side), mode="bilinear", antialias=True)
    return functional.grid_sample(batch, grid[None], align_corners=False)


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
