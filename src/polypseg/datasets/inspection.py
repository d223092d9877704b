"""Reading every frame of a dataset once, to learn what is in it and what is wrong with it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from polypseg.datasets.duplicates import fingerprint
from polypseg.datasets.polyp_sizes import labelled_polyps
from polypseg.datasets.samples import Sample
from polypseg.datasets.splits import leaks
from polypseg.errors import PolypsegError, name_some
from polypseg.media.framing import edge_share
from polypseg.media.images import read_image
from polypseg.media.view import find_view
from polypseg.parallel import map_ahead

_INVERTED_EDGE = 0.9


@dataclass(frozen=True)
class InspectedFrame:
    """One readable frame. `polyps` holds the size classes of those in its mask."""

    sample: Sample
    encoding: str
    inverted: bool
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
        looks_inverted(sample, mask),
        tuple(size for size, _, _ in labelled_polyps(mask)),
        hashlib.sha256(image.data).digest(),
        mask_digest(mask),
        fingerprint(image[find_view(image).slices]),
    )


def leaks_among(samples: Sequence[Sample], inspected: Sequence[InspectedFrame]) -> list[str]:
    """The leaks between the sides of `samples`. Those that were not inspected are judged by their groups alone."""
    fingerprints = {each.sample.key: each.fingerprint for each in inspected}
    return leaks(samples, [fingerprints.get(sample.key) for sample in samples])


def looks_inverted(sample: Sample, mask: np.ndarray) -> bool:
    """Whether a mask file's foreground surrounds the frame, as only a background does. Chosen values are trusted."""
    guessed = isinstance(sample.mask, Path) and not sample.polyp_values
    return guessed and edge_share(mask) > _INVERTED_EDGE


def inverted_masks(samples: Sequence[Sample]) -> str:
    return (
        f"These masks look inverted: {name_some(sample.mask for sample in samples)}. "
        "Say which value is polyp, as in --classes 0 or --classes 255."
    )


def mask_digest(mask: np.ndarray) -> bytes:
    return hashlib.sha256(np.packbits(mask).data).digest()
