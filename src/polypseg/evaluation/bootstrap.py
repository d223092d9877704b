"""95% intervals for a mean over frames."""

from collections.abc import Sequence

import numpy as np

_DRAWS = 2000
_FEWEST_GROUPS = 5


def resampled_means(values: Sequence[float], groups: Sequence[str | None], seed: int = 0) -> np.ndarray:
    """The mean in each bootstrap draw.

    Frames of one group are alike, so whole groups are drawn where there are enough of them.
    """
    units = _units(groups)
    sums, sizes = np.bincount(units, np.array(values, float)), np.bincount(units)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sums), size=(_DRAWS // 20, len(sums))) for _ in range(20))
    return np.concatenate([sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1) for drawn in draws])


def interval(means: np.ndarray) -> list[float]:
    return np.percentile(means, [2.5, 97.5]).tolist()


def unit_count(groups: Sequence[str | None]) -> int:
    """How many groups or frames the draws are made from."""
    return int(_units(groups).max()) + 1


def _units(groups: Sequence[str | None]) -> np.ndarray:
    labels: dict[object, int] = {}
    units = np.array([labels.setdefault(group or index, len(labels)) for index, group in enumerate(groups)])
    return units if len(labels) >= _FEWEST_GROUPS else np.arange(len(groups))
