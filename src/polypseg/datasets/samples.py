"""A labelled frame, and a named set of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.images import read_image
from polypseg.media.masks import read_mask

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
    mask: Path | None = None
    group: str | None = None
    split: Split | None = None

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.name}"

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The RGB image and its boolean mask, of one size."""
        image = read_image(self.image)
        height, width = image.shape[:2]
        mask = np.zeros((height, width), bool) if self.mask is None else read_mask(self.mask)
        if mask.shape != (height, width):
            raise PolypsegError(
                f"{self.image} is {width}×{height}, but its mask {self.mask} is {mask.shape[1]}×{mask.shape[0]}."
            )
        return image, mask


@dataclass(frozen=True)
class Dataset:
    """Samples found in one place, with the files that could not be paired described in `problems`."""

    name: str
    samples: list[Sample]
    problems: list[str]
