"""Small pieces that several architectures share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvNorm(nn.Sequential):
    """A size-keeping convolution, batch normalisation and, by default, ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int | tuple[int, int] = 3, dilation: int = 1, relu: bool = True
    ) -> None:
        height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = (dilation * (height // 2), dilation * (width // 2))
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True) if relu else nn.Identity(),
        )


def resize_like(x: Tensor, reference: Tensor) -> Tensor:
    """`x` resized bilinearly to the height and width of `reference`."""
    if x.shape[-2:] == reference.shape[-2:]:
        return x
    return functional.interpolate(x, reference.shape[-2:], mode="bilinear", align_corners=False)


def join(first: Tensor, *others: Tensor) -> Tensor:
    """Concatenate channels at the size of the first map."""
    return torch.cat([first, *(resize_like(other, first) for other in others)], dim=1)


def pixels(x: Tensor) -> Tensor:
    """(N, C, H, W) as one vector per pixel: (N, H·W, C)."""
    return x.flatten(2).transpose(1, 2)


def as_map(vectors: Tensor, reference: Tensor) -> Tensor:
    """The inverse of `pixels`, at the size of `reference`."""
    return vectors.transpose(1, 2).unflatten(2, reference.shape[-2:])
