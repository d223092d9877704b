"""Which frames a model trained on, as 128 bits each: enough to know a frame again, and too few to draw it."""

import base64
import hashlib
from collections.abc import Iterable

import numpy as np

_BITS = 128
# Resizing or compressing a frame flips a few bits. Another view of the same polyp flips dozens.
_MOST_FLIPS = 11


class SeenFrames:
    """Made from the text that a model stores. Fingerprints are those of `duplicates.fingerprint`."""

    def __init__(self, stored: str) -> None:
        self._codes = _decoded(stored)

    def __contains__(self, fingerprint: np.ndarray) -> bool:
        flips = np.bitwise_count(self._codes ^ _code(fingerprint)).sum(axis=1)
        return bool((flips <= _MOST_FLIPS).any())


def stored_text(fingerprints: Iterable[np.ndarray], inherited: Iterable[str] = ()) -> str:
    """`inherited` are the texts of the models that this one learnt from."""
    codes = np.vstack([*map(_code, fingerprints), *map(_decoded, inherited)])
    return base64.b64encode(np.unique(codes, axis=0).tobytes()).decode()


def _decoded(stored: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored), np.uint8).reshape(-1, _BITS // 8)


def _code(fingerprint: np.ndarray) -> np.ndarray:
    """On which side of each of some fixed planes it lies. A hash draws them, since NumPy's generators may change."""
    planes = np.frombuffer(hashlib.shake_128(b"polypseg").digest(_BITS * fingerprint.size), np.int8) + np.float32(0.5)
    return np.packbits(planes.reshape(_BITS, -1) @ fingerprint > 0)
