"""Finding frames that show nearly the same picture, without comparing every pair."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

_SIDE = 16
_SIMILARITY = 0.97
_TABLES, _BITS = 24, 14
_RECENT = 32


def fingerprint(view: np.ndarray) -> np.ndarray:
    """A unit vector for the RGB scope view, unchanged by size, brightness and compression."""
    grey = cv2.resize(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), (4 * _SIDE, 4 * _SIDE))
    small = cv2.resize(grey, (_SIDE + 4, _SIDE + 4), interpolation=cv2.INTER_AREA).astype(np.float32)
    # The dark rim and the broad shading are common to all frames, so both are removed.
    small = small[2:-2, 2:-2].copy()
    detail = (small - cv2.GaussianBlur(small, (0, 0), 3)).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-3)


def near_duplicates(fingerprints: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Index pairs (earlier, later) that link every cluster of similar frames.

    Random hyperplanes put similar vectors in one bucket. A frame meets only the latest few of each
    bucket, which keeps the time linear and still connects a large cluster.
    """
    if not len(fingerprints):
        return
    vectors = np.stack(fingerprints)
    planes = np.random.default_rng(0).standard_normal((vectors.shape[1], _TABLES * _BITS), np.float32)
    bits = (vectors @ planes > 0).reshape(-1, _TABLES, _BITS)
    codes = bits @ (1 << np.arange(_BITS)) + (np.arange(_TABLES) << _BITS)
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, row in enumerate(codes.tolist()):
        candidates = np.array(sorted({other for code in row for other in buckets[code][-_RECENT:]}), int)
        for other in candidates[vectors[candidates] @ vectors[index] >= _SIMILARITY]:
            yield int(other), index
        for code in row:
            buckets[code].append(index)


def clusters(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The connected sets of `range(count)`, each in order."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most commands need no clusters

    sets = DisjointSet(range(count))
    for first, second in links:
        sets.merge(first, second)
    return sorted(sorted(members) for members in sets.subsets())
