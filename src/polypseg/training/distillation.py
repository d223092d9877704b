"""Learning from a trained model's maps as well as from the labels."""

import torch
from torch import Tensor
from torch.nn import functional

from polypseg.networks.blocks import resize_like
from polypseg.networks.model import Model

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
