"""Learning from a trained model's maps as well as from the labels: a teacher's, or the starting model's."""

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.networks.blocks import resize_like
from polypseg.networks.model import Model
from polypseg.training.losses import near_polyp

# Softening shows the student what the teacher nearly took for a polyp.
_TEMPERATURE = 2.0


def distillation_loss(logits: Tensor, teacher: Model, images: Tensor, full_size: int) -> Tensor:
    """How far a student's `logits` are from the teacher's, for the same augmented (N, 3, H, W) `images`; 0 if equal.

    While the student trains below its `full_size`, the teacher's input shrinks in step.
    """
    granule = teacher.network.granule
    size = max(1, round(teacher.info.size * images.shape[-1] / full_size / granule)) * granule
    with torch.no_grad():
        seen = teacher.normalise(functional.interpolate(images, size, mode="bilinear", antialias=True))
        taught = resize_like(teacher.network(seen)[-1].float(), logits) / _TEMPERATURE
    target = taught.sigmoid()
    entropy = functional.binary_cross_entropy_with_logits
    return _TEMPERATURE**2 * (entropy(logits.float() / _TEMPERATURE, target) - entropy(taught, target))


def anchor_loss(logits: Tensor, start: Model, images: Tensor, masks: Tensor) -> Tensor:
    """How far `logits` have risen above those of the `start` model, away from the polyps; 0 if nowhere.

    Frames that all hold a polyp teach a model to fire more readily. Cross-entropy does not mind while plain tissue
    stays below the threshold, but stool and glare, which these frames lack, would then cross it.
    """
    with torch.no_grad():
        before = start.network(start.normalise(images))[-1].float()
    return ((logits.float() - before).relu().square() * ~near_polyp(masks, logits)).mean()
