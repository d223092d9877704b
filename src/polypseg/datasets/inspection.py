"""Reading every frame of a dataset once, to learn what is in it and what is wrong with it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from polypseg.datasets.duplicates import fingerprint
from polypseg.datasets.polyp_sizes import labelled_polyps
from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError
from polypseg.media.framing import find_view
from polypseg.media.images import read_image
from polypseg.parallel import map_ahead


@dataclass(frozen=True)
class Facts:
    """One readable frame. `area` is the share that its mask covers, and `polyps` holds their size classes."""

    sample: Sample
    encoding: str
    area: float
    polyps: tuple[str, ...]
    image_digest: bytes
    mask_digest: bytes
    fingerprint: np.ndarray


def inspect(samples: Sequence[Sample], advance: Callable[[], None] = lambda: None) -> tuple[list[Facts], list[str]]:
    """The facts of each readable frame, and a sentence for each of the others."""
    facts, problems = [], []
    for outcome in map_ahead(_inspect_one, samples):
        if isinstance(outcome, Facts):
            facts.append(outcome)
        else:
            problems.append(outcome)
        advance()
    return facts, problems


def _inspect_one(sample: Sample) -> Facts | str:
    try:
        image = read_image(sample.image)
        mask, encoding = sample.mask_for(image)
    except PolypsegError as error:
        return str(error)
    return Facts(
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
