"""Which frames make up each batch. A batch depends only on the seed and the step, so resuming is exact."""

from collections.abc import Sequence

import numpy as np

from polypseg.datasets.samples import Sample
from polypseg.training.recipe import Sampling

_SMALLEST_AREA = 0.005


def frame_weights(samples: Sequence[Sample], areas: np.ndarray, settings: Sampling) -> np.ndarray:
    """How often to draw each frame, given the share of it that polyps cover. The weights add up to 1."""
    weights = np.array([settings.datasets.get(sample.dataset, 1.0) for sample in samples])
    has_polyp = areas > 0
    if has_polyp.any():
        smallness = np.maximum(areas[has_polyp], _SMALLEST_AREA) ** -settings.small_polyps
        weights[has_polyp] *= smallness / smallness.mean()
    if settings.polyp_free is not None and has_polyp.any() and not has_polyp.all():
        weights[has_polyp] *= (1 - settings.polyp_free) / weights[has_polyp].sum()
        weights[~has_polyp] *= settings.polyp_free / weights[~has_polyp].sum()
    return weights / weights.sum()


class Sampler:
    """An endless stream of shuffled epochs, cut into full batches. With equal weights, an epoch is each frame once."""

    def __init__(self, weights: np.ndarray, batch: int, seed: int) -> None:
        self._bounds = np.cumsum(weights)[:-1]
        self._count, self._batch, self._seed = len(weights), batch, seed
        self._epoch, self._order = -1, np.empty(0, int)

    def batch(self, step: int) -> list[int]:
        return [self._draw(place) for place in range(step * self._batch, (step + 1) * self._batch)]

    def _draw(self, place: int) -> int:
        epoch, offset = divmod(place, self._count)
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            # Evenly spaced draws give each frame its expected count, give or take one.
            comb = (np.arange(self._count) + random.random()) / self._count
            self._epoch, self._order = epoch, random.permutation(np.searchsorted(self._bounds, comb))
        return int(self._order[offset])
