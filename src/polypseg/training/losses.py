"""The papers' losses, applied to every logit map at the mask's size."""

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.networks.blocks import resize_like

_PIXELS = (1, 2, 3)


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
    cover = functional.adaptive_avg_pool2d(masks, (logits.shape[2], logits.shape[3]))
    present = cover.amax(_PIXELS) > 0.5
    clear = present | (cover.amax(_PIXELS) == 0)  # a sliver of polyp is neither
    # In a frame with a polyp, only a peak on the polyp counts.
    peak = logits.float().masked_fill(present.view(-1, 1, 1, 1) & (cover <= 0.5), -1e4).amax(_PIXELS)
    return functional.binary_cross_entropy_with_logits(peak, present.float(), weight=clear.float())
