"""A labelled frame, and a named set of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.coco_masks import CocoMask
from polypseg.media.images import read_image
from polypseg.media.masks import read_mask_and_encoding

Split = Literal["train", "validation", "test"]

SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training", "traindataset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validationdataset"], "validation"),
    **dict.fromkeys(["test", "testing", "testdataset"], "test"),
}


@dataclass(frozen=True)
class Sample:
    """One frame. `name` is unique in its dataset; a `mask` of None declares it polyp-free."""

    dataset: str
    name: str
    image: Path
    mask: Path | CocoMask | None = None
    group: str | None = None
    split: Split | None = None

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.name}"

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The RGB image and its boolean mask, of one size."""
        image = read_image(self.image)
        return image, self.mask_for(image)[0]

    def read_mask(self, blank_shape: tuple[int, ...]) -> tuple[np.ndarray, str]:
        """The mask and how it is stored. A frame declared polyp-free gets an empty one of `blank_shape`."""
        if self.mask is None:
            return np.zeros(blank_shape, bool), "declared polyp-free"
        if isinstance(self.mask, CocoMask):
            return self.mask.decode(), "COCO"
        return read_mask_and_encoding(self.mask)

    def mask_for(self, image: np.ndarray) -> tuple[np.ndarray, str]:
        """`read_mask`, checked against the image's size."""
        height, width = image.shape[:2]
        mask, encoding = self.read_mask((height, width))
        if mask.shape != (height, width):
            raise PolypsegError(
                f"{self.image} is {width}×{height}, but its mask {self.mask} is {mask.shape[1]}×{mask.shape[0]}."
            )
        return mask, encoding


def sample_below(
    dataset: str, relative: Path, image: Path, mask: Path | CocoMask | None, split: Split | None
) -> Sample:
    """A frame whose subfolders, in `relative`, give its split and its group."""
    parts = [] if relative.is_absolute() else list(relative.parent.parts)
    while parts and parts[0].lower() in {"..", "images", "default", *SPLIT_NAMES}:
        split = SPLIT_NAMES.get(parts.pop(0).lower(), split)
    return Sample(dataset, relative.as_posix(), image, mask, f"{dataset}/{parts[0]}" if parts else None, split)


@dataclass(frozen=True)
class Dataset:
    """Samples found in one place, with the files that could not be paired described in `problems`."""

    name: str
    samples: list[Sample]
    problems: list[str]
