"""Which frames make up each batch. That depends only on what a checkpoint holds, so resuming is exact."""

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


class HardFrames:
    """Swaps some frames of a batch for others of their class that the model lately got wrong.

    A frame is then drawn in proportion to its weight times `1 + emphasis × difficulty`. The emphasis thus also caps
    how often a wrongly labelled frame comes up.
    """

    def __init__(self, weights: np.ndarray, has_polyp: np.ndarray, settings: Sampling) -> None:
        self.difficulty = np.zeros(len(weights), np.float32)
        self._weights, self._has_polyp = weights, has_polyp
        self._emphasis = np.where(has_polyp, settings.hard_polyps, settings.hard_negatives)

    def swap(self, batch: list[int], random: np.random.Generator) -> list[int]:
        swapped = np.array(batch)
        for of_class in (self._has_polyp, ~self._has_polyp):
            weights = self._weights * of_class
            extra = weights * self._emphasis * self.difficulty
            if extra.any():
                chosen = of_class[batch] & (random.random(len(batch)) < extra.sum() / (weights.sum() + extra.sum()))
                swapped[chosen] = random.choice(len(extra), chosen.sum(), p=extra / extra.sum())
        return swapped.tolist()

    def note(self, batch: list[int], difficulty: np.ndarray) -> None:
        """NaN leaves a frame's difficulty as it was."""
        for index, value in zip(batch, difficulty, strict=True):
            if not np.isnan(value):
                # Half of the old value stays, since one augmentation can be unlucky.
                self.difficulty[index] = (self.difficulty[index] + value) / 2
