"""The shapes that an annotation tool stored for one frame, whatever the format."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.limits import require_size


@dataclass(frozen=True)
class Shape:
    """`draw` gives its boolean mask for a height and a width, and is None for a box or a point.

    `origin` names it in messages.
    """

    label: str
    origin: str
    draw: Callable[[int, int], np.ndarray] | None


@dataclass(frozen=True, eq=False)
class Outlines:
    """`size` is the (height, width) that the export states, if it does. `tags` label the frame as a whole."""

    format: str
    origin: str
    shapes: list[Shape]
    size: tuple[int, int] | None = None
    tags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.origin

    def draw(self, image_shape: tuple[int, ...]) -> np.ndarray:
        """The union of the shapes, as an (H, W) boolean array."""
        height, width = self.size or image_shape[:2]
        origin = self.origin
        try:
            require_size(width, height)
            mask = np.zeros((height, width), bool)
            for shape in self.shapes:
                origin = shape.origin
                if shape.draw:
                    mask |= shape.draw(height, width)
        except Exception as error:  # pycocotools raises plain Exception too
            raise PolypsegError(f"Cannot read {origin}: {error}.") from None
        return mask
