"""Fitting a region's score to the chance that it lies on a polyp, on held-out frames."""

from dataclasses import replace

import numpy as np
from lightning.fabric import Fabric

from polypseg.evaluation.operating import on_polyp
from polypseg.inference.regions import sigmoid
from polypseg.model_info import ModelInfo
from polypseg.networks.model import Model
from polypseg.training.frames import FrameStore
from polypseg.training.validation import predictions

# Of frames with a polyp, of those without, and of right and wrong outlines.
_FEWEST = 10
_ENOUGH_FRAMES = 500
_RIDGE = 0.5


def calibrated(fabric: Fabric, model: Model, frames: FrameStore, batch: int) -> ModelInfo:
    """The model's info with a new calibration, or as it is when the frames are too few to fit one."""
    count, with_polyp = len(frames.areas), np.count_nonzero(frames.areas)
    if min(with_polyp, count - with_polyp) < _FEWEST:
        return model.info
    # Wrong outlines are rare, so a small set is seen at each quarter turn.
    judged = [
        (region.peak, on_polyp(region, truth))
        for turns in range(min(4, 1 + _ENOUGH_FRAMES // count))
        for result, truth in predictions(fabric, model, frames, range(count), batch, turns)
        for region in result.regions
    ]
    right = np.array([each for _, each in judged], bool)
    if min(right.sum(), (~right).sum()) < _FEWEST:
        return model.info
    return replace(model.info, calibration=fit(np.array([peak for peak, _ in judged]), right))


def fit(peaks: np.ndarray, right: np.ndarray) -> tuple[float, ...]:
    """Logistic regression by Newton's method. The ridge keeps it finite when the classes do not overlap."""
    evidence = np.stack([np.ones_like(peaks), peaks], axis=1)
    weights, ridge = np.zeros(2), np.diag([1e-6, _RIDGE])
    for _ in range(30):
        chance = sigmoid(evidence @ weights)
        curvature = evidence.T * (chance * (1 - chance)) @ evidence + ridge
        weights -= np.linalg.solve(curvature, evidence.T @ (chance - right) + ridge @ weights)
    return tuple(weights.round(4).tolist())
