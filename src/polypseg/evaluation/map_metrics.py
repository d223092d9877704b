"""Metrics of a soft map against a boolean truth. All but weighted F come from eight histograms."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from polypseg.evaluation.distances import distances_to
from polypseg.media.framing import Box, bounds

LEVELS = np.arange(256) / 255
_EPS = np.spacing(1)
_BLUR_RADIUS = 3
# Beyond this distance from the truth, weighted F's weight is within 2e-6 of its limit.
_FAR = 95


@dataclass(frozen=True)
class Confusion:
    """Pixel counts: single numbers, or one for each threshold. A ratio of 0 to 0 is 0."""

    hits: np.ndarray
    false: np.ndarray
    polyp: int
    background: int

    @classmethod
    def of(cls, found: np.ndarray, truth: np.ndarray) -> "Confusion":
        hits, polyp = np.count_nonzero(found & truth), int(np.count_nonzero(truth))
        return cls(np.array(hits), np.array(np.count_nonzero(found) - hits), polyp, truth.size - polyp)

    def scores(self) -> dict[str, float]:
        """Each ratio, averaged over the thresholds."""
        ratios = {
            "dice": (2 * self.hits, self.hits + self.false + self.polyp),
            "iou": (self.hits, self.false + self.polyp),
            "sensitivity": (self.hits, self.polyp),
            "precision": (self.hits, self.hits + self.false),
            "specificity": (self.background - self.false, self.background),
        }
        return {name: float(np.mean(top / np.maximum(bottom, 1))) for name, (top, bottom) in ratios.items()}

    def e_measure(self) -> np.ndarray:
        """Enhanced alignment (Fan et al., 2018). As published it divides by N − 1, so it can just pass 1."""
        size, found = self.polyp + self.background, self.hits + self.false
        if not self.polyp or not self.background:
            return (found if self.polyp else size - found) / (size - 1 + _EPS)
        counts = np.stack([self.hits, self.false, self.polyp - self.hits, self.background - self.false], axis=-1)
        guess = np.array([1, 1, 0, 0]) - (found / size)[..., None]
        actual = np.array([1, 0, 1, 0]) - self.polyp / size
        alignment = 2 * guess * actual / (guess**2 + actual**2 + _EPS)
        return (counts * (alignment + 1) ** 2 / 4).sum(axis=-1) / (size - 1 + _EPS)


class SoftMap:
    """An (H, W) uint8 map whose level `v` stands for `values[v]`, from 0 to 1, beside its boolean truth."""

    def __init__(self, levels: np.ndarray, truth: np.ndarray, values: np.ndarray = LEVELS) -> None:
        self.levels, self.truth, self.values = levels, truth, values
        self._box = bounds(truth)

    @cached_property
    def _quadrants(self) -> np.ndarray:
        """(4, 2, 256) counts of each level, off and on the truth, in the quadrants around its centroid."""
        x = y = 0
        if self._box:
            inside = self.truth[self._box.slices]
            columns, rows = inside.sum(axis=0), inside.sum(axis=1)
            x = round(np.average(np.arange(self._box.x0, self._box.x1), weights=columns)) + 1
            y = round(np.average(np.arange(self._box.y0, self._box.y1), weights=rows)) + 1
        parts = [np.s_[:y, :x], np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:]]
        return np.array([_histogram(self.levels[part], self.truth[part]) for part in parts])

    @cached_property
    def _counts(self) -> np.ndarray:
        return self._quadrants.sum(axis=0)

    def sweep(self) -> Confusion:
        """Counts for `p ≥ t` at t = 0, 1/255, ... 1."""
        steps = (self.values * 255).astype(int)
        false, hits = (np.bincount(steps, row, 256)[::-1].cumsum()[::-1] for row in self._counts)
        return Confusion(hits, false, int(hits[0]), int(false[0]))

    def mae(self) -> float:
        return float(self._counts[0] @ self.values + self._counts[1] @ (1 - self.values)) / self.truth.size

    def s_measure(self) -> float:
        """Structure measure (Fan et al., 2017), with α = ½."""
        background, polyp = self._counts
        if not polyp.any() or not background.any():
            return 1 - self.mae()
        objects = _object_score(polyp, self.values) + _object_score(background, 1 - self.values)
        regions = sum(_region_score(counts, self.values) for counts in self._quadrants if counts.any())
        return max(0.0, float(objects + regions) / 2 / self.truth.size)

    def weighted_f(self) -> float:
        """Weighted F-measure (Margolin et al., 2014), with β = 1; 0 for an empty truth."""
        if not self._box:
            return 0.0
        values = self.values.astype(np.float32)
        near = self._box.grown(_BLUR_RADIUS, self.truth.shape).slices
        inside = self.truth[near]
        error = 1 - cv2.LUT(self.levels[near], values)
        nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
        side = 2 * _BLUR_RADIUS + 1
        blurred = cv2.GaussianBlur(error[tuple(nearest)], (side, side), 5, borderType=cv2.BORDER_CONSTANT)
        missed = np.minimum(error, blurred)[inside].sum(dtype=float)

        # A false pixel weighs 2 − 2^(−distance/5): start from 2 everywhere, and take back what lies near.
        far = self._box.grown(_FAR, self.truth.shape)
        outside, nearby = ~self.truth[far.slices], cv2.LUT(self.levels[far.slices], values)
        used = (bounds((nearby > 0) | ~outside) or Box(0, 0, 1, 1)).slices
        distance = distances_to(~outside[used])
        relief = (nearby[used] * np.exp2(distance * np.float32(-0.2)))[outside[used]].sum(dtype=float)
        false = 2 * self._counts[0] @ self.values - relief

        polyp = self._counts[1].sum()
        recall, precision = 1 - missed / polyp, (polyp - missed) / (polyp - missed + false + _EPS)
        return float(2 * recall * precision / (recall + precision + _EPS))


def _histogram(levels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, 256))
    # OpenCV counts in float32, which is exact only up to 2**24.
    rows = max(1, 2**24 // max(1, levels.shape[1]))
    for start in range(0, len(levels) if levels.size else 0, rows):
        band = [truth[start : start + rows].view(np.uint8), levels[start : start + rows]]
        counts += cv2.calcHist(band, [0, 1], None, [2, 256], [0, 2, 0, 256])
    return counts


def _mean(counts: np.ndarray, values: np.ndarray) -> float:
    """Exact for a single level, so that a flat region has no variance at all."""
    return float(counts / counts.sum() @ values)


def _object_score(counts: np.ndarray, values: np.ndarray) -> float:
    """Weighted by the region's pixel count, as is `_region_score`."""
    size, mean = counts.sum(), _mean(counts, values)
    deviation = np.sqrt(counts @ (values - mean) ** 2 / max(size - 1, 1))
    return size * 2 * mean / (mean**2 + 1 + deviation + _EPS)


def _region_score(counts: np.ndarray, values: np.ndarray) -> float:
    both, size = counts.sum(axis=0), counts.sum()
    guess, actual = _mean(both, values), counts[1].sum() / size
    scale = size - 1 + _EPS
    variances = (both @ (values - guess) ** 2 + size * actual * (1 - actual)) / scale
    covariance = (counts[1] * (1 - actual) - counts[0] * actual) @ (values - guess) / scale
    top, bottom = 4 * guess * actual * covariance, (guess**2 + actual**2) * variances
    return size * (top / (bottom + _EPS) if top else float(bottom == 0))
