"""How closely two masks' outlines agree."""

import math

import numpy as np

from polypseg.evaluation.distances import distances_to
from polypseg.media.framing import bounds


def boundary_scores(found: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """DAVIS's boundary F, and HD95 in pixels, for two (H, W) boolean masks.

    HD95 is the larger of the two directed 95th percentiles. Where only one mask has an outline it is the
    frame's diagonal, so that a miss cannot vanish from the mean.
    """
    diagonal = math.hypot(*truth.shape)
    box = bounds(found | truth)
    window = box.grown(1, truth.shape).slices if box else np.s_[:1, :1]
    ours, theirs = _boundary(found[window]), _boundary(truth[window])
    if not ours.any() or not theirs.any():
        agree = ours.any() == theirs.any()
        return {"boundary_f": float(agree), "hd95": 0.0 if agree else diagonal}
    out, back = distances_to(theirs, ours), distances_to(ours, theirs)
    tolerance = math.ceil(0.008 * diagonal)
    precision, recall = np.mean(out <= tolerance), np.mean(back <= tolerance)
    return {
        "boundary_f": float(2 * precision * recall / max(precision + recall, 1e-12)),
        "hd95": float(max(np.percentile(out, 95), np.percentile(back, 95))),
    }


def _boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from a neighbour to the right or below. The frame's edge is not a boundary."""
    padded = np.pad(mask, ((0, 1), (0, 1)), mode="edge")
    return (mask ^ padded[:-1, 1:]) | (mask ^ padded[1:, :-1]) | (mask ^ padded[1:, 1:])
