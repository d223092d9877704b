"""Masks as COCO stores them: polygons and run lengths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco

from polypseg.errors import PolypsegError
from polypseg.media.limits import require_size


@dataclass(frozen=True, eq=False)
class CocoMask:
    """The `segmentation` values of one image's annotations. `origin` names them in messages."""

    segmentations: list[Any]
    width: int
    height: int
    origin: str

    def __str__(self) -> str:
        return self.origin

    def decode(self) -> np.ndarray:
        """Their union, as an (H, W) boolean array."""
        try:
            require_size(self.width, self.height)
            mask = np.zeros((self.height, self.width), bool)
            for segmentation in self.segmentations:
                mask |= coco.decode(self._encoded(segmentation)).view(bool)
        except Exception as error:  # pycocotools raises plain Exception too
            raise PolypsegError(f"Cannot read {self.origin}: {error}.") from None
        return mask

    def _encoded(self, segmentation: Any) -> Any:
        size = [self.height, self.width]
        if isinstance(segmentation, list):
            polygons = [np.array(polygon, float) for polygon in segmentation]
            if not all(len(each) >= 6 and np.abs(each).max() < 10 * max(size) for each in polygons):
                raise ValueError("a polygon has fewer than three points, or lies far outside the image")
            return coco.merge(coco.frPyObjects([each.tolist() for each in polygons], *size))
        if list(map(int, segmentation["size"])) != size:
            raise ValueError(f"its run lengths are for size {segmentation['size']}, not {size}")
        if isinstance(segmentation["counts"], str):
            return {"size": size, "counts": segmentation["counts"]}
        counts = list(map(int, segmentation["counts"]))
        if sum(counts) != self.width * self.height or min(counts) < 0:
            raise ValueError("its run lengths do not add up to the image's size")
        return coco.frPyObjects({"size": size, "counts": counts}, *size)


def run_lengths(mask: np.ndarray) -> dict[str, list[int]]:
    """A boolean mask as uncompressed RLE, the form that CVAT writes, and the only one that keeps holes."""
    flat = mask.ravel(order="F")
    edges = np.flatnonzero(np.diff(flat, prepend=False))
    return {"size": list(mask.shape), "counts": np.diff(edges, prepend=0, append=flat.size).tolist()}
