"""Fitting a region's score to the chance that it lies on a polyp, on held-out frames."""

from collections.abc import Sequence

import numpy as np

from polypseg.inference.regions import sigmoid
from polypseg.training.validation import FrameOutcome

# Of frames with a polyp, of those without, and of right and wrong outlines.
_FEWEST = 10
_ENOUGH_FRAMES = 500
_RIDGE = 0.5


def turns_to_calibrate(areas: np.ndarray) -> int:
    """At how many quarter turns to see frames with these polyp areas: 0 if they are too few to fit on.

    Wrong outlines are rare, so a small set is seen several times.
    """
    with_polyp = np.count_nonzero(areas)
    if min(with_polyp, len(areas) - with_polyp) < _FEWEST:
        return 0
    return min(4, 1 + _ENOUGH_FRAMES // len(areas))


def calibrate(outcomes: Sequence[FrameOutcome]) -> tuple[float, ...] | None:
    """The offset and slope from a peak logit to log-odds; None with too few right or wrong outlines."""
    regions = [region for outcome in outcomes for region in outcome.regions]
    right = np.array([each for _, each in regions], bool)
    if min(right.sum(), (~right).sum()) < _FEWEST:
        return None
    return fit(np.array([peak for peak, _ in regions]), right)


def fit(peaks: np.ndarray, right: np.ndarray) -> tuple[float, ...]:
    """Logistic regression by Newton's method. The ridge keeps it finite when the classes do not overlap."""
    evidence = np.stack([np.ones_like(peaks), peaks], axis=1)
    weights, ridge = np.zeros(2), np.diag([1e-6, _RIDGE])
    for _ in range(30):
        chance = sigmoid(evidence @ weights)
        curvature = evidence.T * (chance * (1 - chance)) @ evidence + ridge
        weights -= np.linalg.solve(curvature, evidence.T @ (chance - right) + ridge @ weights)
    return tuple(weights.round(4).tolist())
