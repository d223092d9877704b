"""A labelled dataset of generated frames, for examples and trials."""

from os import PathLike
from pathlib import Path

import numpy as np

from polypseg.files import write_whole
from polypseg.media.images import encode_jpeg, encode_png
from polypseg.media.synthetic import synthetic_frame


def synthetic_dataset(folder: str | PathLike[str], count: int = 40, seed: int = 0) -> Path:
    """Write `count` frames with one polyp each into `images` and `masks` below `folder`, and return the folder."""
    random = np.random.default_rng(seed)
    for number in range(count):
        x, y, radius = random.uniform((0.3, 0.25, 0.07), (0.95, 0.75, 0.2)).tolist()
        image, mask = synthetic_frame([(x, y, radius)], int(random.integers(2**32)), 300, 240)
        write_whole(Path(folder, f"images/synthetic-{seed}-{number}.jpg"), encode_jpeg(image, 95))
        write_whole(Path(folder, f"masks/synthetic-{seed}-{number}.png"), encode_png(mask))
    return Path(folder)
