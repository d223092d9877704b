"""Small pictures of labelled frames."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from polypseg.datasets.samples import Sample
from polypseg.errors import UsageError
from polypseg.files import replacing
from polypseg.inference.drawing import OUTLINE, TRUTH, draw_mask
from polypseg.media.images import shrink
from polypseg.parallel import map_ahead

_TILE, _COLUMNS, _MOST_TILES = 200, 8, 96


def outlined(image: np.ndarray, longest: int, truth: np.ndarray, found: np.ndarray | None = None) -> np.ndarray:
    """A small copy of `image`, with the truth in white and the prediction in colour."""
    small = shrink(image, longest)
    for mask, colour in ((truth, TRUTH), (found, OUTLINE)):
        if mask is not None:
            scaled = cv2.resize(mask.view(np.uint8), small.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            draw_mask(small, scaled, colour)
    return small


def contact_sheet(samples: Sequence[Sample]) -> np.ndarray:
    """One RGB picture of frames spread evenly over `samples`, each with its mask's outline and its name."""
    places = np.linspace(0, len(samples) - 1, min(len(samples), _MOST_TILES)).round().astype(int)
    tiles = list(map_ahead(_tile, (samples[place] for place in places)))
    columns = min(_COLUMNS, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])


def _tile(sample: Sample) -> np.ndarray:
    image, mask = sample.load()
    small = outlined(image, _TILE - 4, mask)
    tile = np.zeros((_TILE + 16, _TILE, 3), np.uint8)
    tile[18 : 18 + small.shape[0], 2 : 2 + small.shape[1]] = small
    label = sample.name[-28:].encode("ascii", "replace").decode()
    cv2.putText(tile, label, (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.38, TRUTH, 1, cv2.LINE_AA)
    return tile


def save_picture(path: Path, picture: Image.Image) -> None:
    require_picture_name(path)
    with replacing(path) as partial:
        picture.save(partial, quality=90)


def require_picture_name(path: Path) -> None:
    if path.suffix.lower() not in {".jpg", ".jpeg", ".png"}:
        raise UsageError(f"A picture's name ends in .jpg or .png, and {path} does not.")
