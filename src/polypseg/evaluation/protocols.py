"""The three ways to score one frame. docs/evaluation.md sets them side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from polypseg.datasets.polyp_sizes import labelled_polyps
from polypseg.evaluation.boundary_metrics import boundary_scores
from polypseg.evaluation.map_metrics import LEVELS, Confusion, SoftMap
from polypseg.inference.polyp import Polyp

METRICS = (
    *("dice", "iou", "mae", "sensitivity", "precision", "specificity"),
    *("s_measure", "e_mean", "e_max", "weighted_f", "boundary_f", "hd95"),
)
_DCRNET_SIZE = (224, 224)
HIT_SHARE = 0.1


@dataclass(frozen=True)
class Prediction:
    """An (H, W) map, as uint8 levels or float32 probabilities, and the boolean mask that was cut from it.

    A model also gives its scored `regions`, and may know whether it has `seen` the frame in training.
    """

    soft: np.ndarray
    mask: np.ndarray
    regions: list[Polyp] | None = None
    seen: bool | None = None


@dataclass(frozen=True)
class FrameScore:
    """One frame's row, and its E-measure at each threshold. A frame left out of the means has no curve."""

    row: dict[str, Any]
    e_curve: np.ndarray | None = None


def standard(prediction: Prediction, truth: np.ndarray) -> FrameScore:
    if not truth.any():
        return FrameScore(detection(prediction.mask, truth))
    soft = SoftMap(_eight_bits(prediction.soft), truth)
    exact = {} if prediction.soft.dtype == np.uint8 else {"mae": float(np.abs(prediction.soft - truth).mean())}
    return _score(soft, prediction.mask, Confusion.of(prediction.mask, truth), exact)


def pranet(prediction: Prediction, truth: np.ndarray) -> FrameScore:
    levels, values = prediction.soft, LEVELS
    low, high = levels.min(), levels.max()
    if levels.dtype != np.uint8:
        levels = _eight_bits((levels - low) / (high - low) if high > low else levels)
    elif high > low:
        values = np.clip((LEVELS - LEVELS[low]) / (LEVELS[high] - LEVELS[low]), 0, 1)
    soft = SoftMap(levels, truth, values)
    return _score(soft, levels >= int(np.argmax(values > 0.5)), soft.sweep(), {})


def dcrnet(prediction: Prediction, truth: np.ndarray) -> FrameScore:
    truth = cv2.resize(truth.view(np.uint8), _DCRNET_SIZE, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    levels = _eight_bits(cv2.resize(prediction.soft, _DCRNET_SIZE))
    found = levels > 127
    own = {"s_measure": SoftMap(levels, truth).s_measure()}
    if not found.any() and not truth.any():
        own |= dict.fromkeys(("dice", "iou", "sensitivity", "precision", "weighted_f"), 1.0)
    return _score(SoftMap(found.view(np.uint8) * np.uint8(255), truth), found, Confusion.of(found, truth), own)


PROTOCOLS: dict[str, Callable[[Prediction, np.ndarray], FrameScore]] = {
    "standard": standard,
    "pranet": pranet,
    "dcrnet": dcrnet,
}


def _eight_bits(soft: np.ndarray) -> np.ndarray:
    return soft if soft.dtype == np.uint8 else cv2.convertScaleAbs(soft, alpha=255)


def _score(soft: SoftMap, found: np.ndarray, confusion: Confusion, own: dict[str, float]) -> FrameScore:
    """Every metric, with the protocol's `own` values laid over them."""
    curve = soft.sweep().e_measure()
    row = detection(found, soft.truth) | confusion.scores() | boundary_scores(found, soft.truth)
    row |= {"mae": soft.mae(), "s_measure": soft.s_measure(), "weighted_f": soft.weighted_f()}
    return FrameScore(row | {"e_mean": float(curve.mean())} | own, curve)


def is_hit(found: np.ndarray, polyp: np.ndarray) -> bool:
    """Whether enough of one labelled polyp is outlined. Both are boolean masks of one window."""
    return bool(np.count_nonzero(found & polyp) >= HIT_SHARE * np.count_nonzero(polyp))


def detection(found: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    polyps = [{"size": size, "hit": is_hit(found[window], polyp)} for size, window, polyp in labelled_polyps(truth)]
    outlined = np.count_nonzero(found) / found.size
    verdict = {"hit": any(polyp["hit"] for polyp in polyps)} if polyps else {"false_alarm": bool(outlined)}
    return {"has_polyp": bool(polyps), "outlined": float(outlined), "polyps": polyps, **verdict}
