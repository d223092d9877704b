"""Frames that lose or gain a polyp, so that a scope's look does not give away whether one is there."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_CELLS = 32
_PIXELS = (2, 3)
# In grid units, where a frame spans -1 to 1.
_MARGIN, _DEEPEST_FOLD = 0.1, -0.3
_MOST_GAIN = 2.0


def fold(grid: Tensor, masks: Tensor, chance: float) -> Tensor:
    """A sampling `grid` in which some frames are mirrored about a line, with no seam and at the same zoom.

    Most lines are placed so that clean wall replaces the polyp. The rest keep the polyp, or symmetry
    would come to mean "no polyp". No line cuts one: a mirrored sliver looks like a fold of the wall.
    """
    count, device = len(grid), grid.device
    polyp = functional.adaptive_max_pool2d(masks, _CELLS).flatten(1) > 0
    axis = (torch.arange(_CELLS, device=device) + 0.5) * 2 / _CELLS - 1
    cells = torch.cartesian_prod(axis, axis).flip(1)
    aimed = (torch.rand(count, 1, device=device) < 0.6) & polyp.any(1, keepdim=True)
    centre = (polyp[..., None] * cells).sum(1) / polyp.sum(1, keepdim=True).clamp(min=1)
    normal = functional.normalize(aimed * centre + 0.03 * torch.randn_like(centre), dim=1)
    depth = (normal[:, None] * cells).sum(2)
    near = depth.masked_fill(~polyp, 2).amin(1, keepdim=True) - _MARGIN
    far = depth.masked_fill(~polyp, -2).amax(1, keepdim=True) + _MARGIN
    line = torch.where(aimed, near, torch.maximum(far, 0.4 * torch.rand_like(far)))
    chosen = (line > _DEEPEST_FOLD) & (torch.rand_like(line) < chance)
    normal = (normal * chosen).view(count, 1, 1, 2)
    beyond = (grid * normal).sum(3, keepdim=True) - line.view(count, 1, 1, 1)
    return grid - 2 * beyond.relu() * normal


def paste(frames: Tensor, chance: float) -> Tensor:
    """(N, 4, H, W) RGB and mask, in which some polyp-free frames get their neighbour's polyp, in their own colours."""
    donors = frames.roll(1, 0)
    own, given = (functional.adaptive_avg_pool2d(each, _CELLS) for each in (frames, donors))
    polyp = functional.max_pool2d((given[:, 3:] > 0).float(), 3, 1, 1)
    rim = functional.max_pool2d(polyp, 3, 1, 1)
    blend = functional.avg_pool2d(rim, 3, 1, 1, count_include_pad=False)
    ring = rim - polyp
    gain = ((own[:, :3] * ring).sum(_PIXELS, keepdim=True) + 1e-3) / (
        (given[:, :3] * ring).sum(_PIXELS, keepdim=True) + 1e-3
    )
    # A polyp does not belong on the black surround, or in the far lumen.
    fits = gain.mean(1, keepdim=True).log().abs() < math.log(_MOST_GAIN)
    chosen = (own[:, 3:].amax(_PIXELS, keepdim=True) == 0) & fits & (torch.rand_like(gain[:, :1]) < chance)
    blend = functional.interpolate(blend * chosen, frames.shape[2:], mode="bilinear")
    return torch.lerp(frames, torch.cat([(donors[:, :3] * gain).clamp_(max=1), donors[:, 3:]], dim=1), blend)
