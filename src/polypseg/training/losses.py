"""The papers' losses, applied to every logit map at the mask's size."""

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.networks.blocks import resize_like

_PIXELS = (1, 2, 3)
# Below any real logit, and finite in half precision.
_NEVER = -1e4


def boundary_weights(masks: Tensor) -> Tensor:
    """`1 + 5·|box31(g) − g|`, with the box filter done as running sums."""
    box = masks
    for _ in range(2):
        sums = functional.pad(box, (16, 15)).cumsum(dim=3)
        box = (sums[..., 31:] - sums[..., :-31]).transpose(2, 3) / 31
    return 1 + 5 * (box - masks).abs()


def segmentation_loss(maps: list[Tensor], masks: Tensor, kind: str) -> Tensor:
    """Cross-entropy plus a region term, summed over the maps and averaged over the (N, 1, H, W) masks.

    `bce_iou` is NAF_UCANet's. `weighted_bce_dice`, DCRNet's, weights the cross-entropy towards
    boundaries. `weighted_bce_iou`, PraNet's, weights both terms.
    """
    weights = torch.ones_like(masks) if kind == "bce_iou" else boundary_weights(masks)
    region_weights = torch.ones_like(masks) if kind == "weighted_bce_dice" else weights
    weights = weights / weights.sum(_PIXELS, keepdim=True)
    truth = region_weights * masks
    total = masks.new_zeros(())
    for logits in maps:
        logits = resize_like(logits.float(), masks)
        entropy = weights * (functional.softplus(logits) - logits * masks)
        probability = logits.sigmoid()
        overlap = (probability * truth).sum(_PIXELS)
        both = (probability * region_weights).sum(_PIXELS) + truth.sum(_PIXELS)
        if kind == "weighted_bce_dice":
            agreement = (2 * overlap + 1) / (both + 1)
        else:
            agreement = (overlap + 1) / (both - overlap + 1)
        total = total + (entropy.sum(_PIXELS) + 1 - agreement).mean()
    return total


def presence_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy on each frame's peak logit. Region terms give a polyp-free frame almost no gradient."""
    cover = _cover(masks, logits)
    present = cover.amax(_PIXELS) > 0.5
    clear = present | (cover.amax(_PIXELS) == 0)  # a sliver of polyp is neither
    # In a frame with a polyp, only a peak on the polyp counts.
    peak = logits.float().masked_fill(present.view(-1, 1, 1, 1) & (cover <= 0.5), _NEVER).amax(_PIXELS)
    return functional.binary_cross_entropy_with_logits(peak, present.float(), weight=clear.float())


def stray_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The penalty for the highest logit away from the polyp, in the frames that have one."""
    near = near_polyp(masks, logits)
    peak = logits.float().masked_fill(near, _NEVER).amax(_PIXELS)
    return (functional.softplus(peak) * near.any(_PIXELS)).mean()


def miss_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """The penalty for the labelled place with the lowest peak around it, in the frames that have a polyp.

    The other terms hardly notice when a tiny polyp is missed beside a larger one.
    """
    on_polyp = _cover(masks, logits) > 0.5
    peaks = _highest_nearby(logits.float().masked_fill(~on_polyp, _NEVER))
    return functional.softplus(-peaks.masked_fill(~on_polyp, -_NEVER).amin(_PIXELS)).mean()


def near_polyp(masks: Tensor, logits: Tensor) -> Tensor:
    """The cells of `logits` on a polyp or within a twentieth of the frame of it, where outlines may fairly differ."""
    return _highest_nearby(_cover(masks, logits)) > 0


@torch.no_grad()
def difficulty(logits: Tensor, masks: Tensor) -> Tensor:
    """(N,) from 0 to 1: one minus the soft Dice for a frame with a polyp, and the peak probability for one without."""
    probability, cover = logits.float().sigmoid(), _cover(masks, logits)
    dice = 2 * (probability * cover).sum(_PIXELS) / (probability.square() + cover.square()).sum(_PIXELS).clamp(min=1e-6)
    return torch.where(cover.any(_PIXELS), 1 - dice, probability.amax(_PIXELS)).clamp(0, 1)


def _highest_nearby(maps: Tensor) -> Tensor:
    margin = max(1, maps.shape[-1] // 20)
    return functional.max_pool2d(maps, 2 * margin + 1, 1, margin)


def _cover(masks: Tensor, logits: Tensor) -> Tensor:
    """The share of each cell of `logits` that is polyp."""
    return functional.adaptive_avg_pool2d(masks, (logits.shape[2], logits.shape[3]))
