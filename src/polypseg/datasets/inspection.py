"""Reading every frame of a dataset once, to learn what is in it and what is wrong with it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from polypseg.datasets.duplicates import fingerprint
from polypseg.datasets.polyp_sizes import labelled_polyps
from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError
from polypseg.media.framing import find_view
from polypseg.media.images import read_image
from polypseg.parallel import map_ahead


@dataclass(frozen=True)
class InspectedFrame:
    """One readable frame. `area` is the share that its mask covers, and `polyps` holds their size classes."""

    sample: Sample
    encoding: str
    area: float
    polyps: tuple[str, ...]
    image_digest: bytes
    mask_digest: bytes
    fingerprint: np.ndarray


def inspect(
    samples: Sequence[Sample],
    advance: Callable[[], None] = lambda: None,
    use: Callable[[int, np.ndarray, np.ndarray], None] = lambda *_: None,
) -> tuple[list[InspectedFrame], list[str]]:
    """Each readable frame, and a sentence for each of the others.

    `use` gets each readable frame's index, image and mask, in any thread, so that nobody need decode them again.
    """
    frames, problems = [], []
    for outcome in map_ahead(lambda index: _inspect_one(samples[index], partial(use, index)), range(len(samples))):
        if isinstance(outcome, InspectedFrame):
            frames.append(outcome)
        else:
            problems.append(outcome)
        advance()
    return frames, problems


def _inspect_one(sample: Sample, use: Callable[[np.ndarray, np.ndarray], None]) -> InspectedFrame | str:
    try:
        image = read_image(sample.image)
        mask, encoding = sample.mask_for(image)
    except PolypsegError as error:
        return str(error)
    use(image, mask)
    return InspectedFrame(
        sample,
        encoding,
        int(np.count_nonzero(mask)) / mask.size,
        tuple(size for size, _, _ in labelled_polyps(mask)),
        hashlib.sha256(image.data).digest(),
        mask_digest(mask),
        fingerprint(image[find_view(image).slices]),
    )


def mask_digest(mask: np.ndarray) -> bytes:
    return hashlib.sha256(np.packbits(mask).data).digest()
