"""A labelled frame, and a named set of them."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polypseg.datasets.outlines import Outlines
from polypseg.datasets.split_names import Split, split_called
from polypseg.errors import PolypsegError
from polypseg.media.images import read_image
from polypseg.media.masks import MaskValue, read_mask_and_encoding

# Folders that exports put between a dataset and its groups.
_LAYOUT_FOLDERS = {"..", "images", "default"}


@dataclass(frozen=True)
class Sample:
    """One frame. `name` is unique in its dataset; a `mask` of None declares it polyp-free.

    `polyp_values` are those that mean polyp in a mask file, where the user or the export says so.
    """

    dataset: str
    name: str
    image: Path
    mask: Path | Outlines | None = None
    group: str | None = None
    split: Split | None = None
    polyp_values: tuple[MaskValue, ...] | None = None

    @property
    def key(self) -> str:
        return f"{self.dataset}/{self.name}"

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The RGB image and its boolean mask, of one size."""
        image = read_image(self.image)
        return image, self.mask_for(image)[0]

    def read_mask(self, shape: tuple[int, ...]) -> tuple[np.ndarray, str]:
        """The mask and how it is stored. A label that states no size gets the image's `shape`."""
        if self.mask is None:
            return np.zeros(shape, bool), "declared polyp-free"
        if isinstance(self.mask, Outlines):
            return self.mask.draw(shape), self.mask.format
        return read_mask_and_encoding(self.mask, self.polyp_values)

    def mask_for(self, image: np.ndarray) -> tuple[np.ndarray, str]:
        """`read_mask`, checked against the image's size."""
        height, width = image.shape[:2]
        mask, encoding = self.read_mask((height, width))
        if mask.shape != (height, width):
            raise PolypsegError(
                f"{self.image} is {width}×{height}, but its mask {self.mask} is {mask.shape[1]}×{mask.shape[0]}."
            )
        return mask, encoding


@dataclass(frozen=True)
class Dataset:
    """Samples found in one place, with the files that could not be paired described in `problems`.

    `classes` are those that its export declares, with their colours if its masks are pictures. `given` is the DATA
    argument under which it was found.
    """

    name: str
    samples: list[Sample]
    problems: list[str]
    classes: dict[str, MaskValue | None] = field(default_factory=dict)
    given: Path | None = None


def plain(text: str) -> str:
    """`text` without what typing changes: letter case, spacing, a closing full stop, and how letters are stored."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).removesuffix(".")


def sample_below(
    dataset: str, relative: Path, image: Path, mask: Path | Outlines | None, split: Split | None
) -> Sample:
    """A frame whose subfolders, in `relative`, give its split and its group."""
    parts = [] if relative.is_absolute() else list(relative.parent.parts)
    while parts and _is_layout(parts[0]):
        split = split_called(parts.pop(0)) or split
    group = None
    if parts:
        # Named without the split's folder, so that train/images/p1 and test/images/p1 are one group.
        owners = [name for name in image.parts[: -len(parts) - 1] if not _is_layout(name)]
        group = plain("/".join([*owners[-1:], parts[0]]))
    return Sample(dataset, relative.as_posix(), image, mask, group, split)


def _is_layout(folder: str) -> bool:
    return folder.lower() in _LAYOUT_FOLDERS or bool(split_called(folder))
