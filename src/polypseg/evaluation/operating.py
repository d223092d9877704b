"""What a model's scores are worth: misses against false alarms as the minimum score moves, and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polypseg.datasets.polyp_sizes import labelled_polyps
from polypseg.evaluation.protocols import HIT_SHARE, is_hit
from polypseg.inference.polyp import Polyp

_STEPS, _BINS = 100, 5


def on_polyp(region: Polyp, truth: np.ndarray) -> bool:
    """The event whose chance a calibrated score gives."""
    return bool(np.count_nonzero(truth[region.box.slices] & region.pixels) >= HIT_SHARE * region.area)


def critical_region(regions: Sequence[Polyp], truth: np.ndarray) -> Polyp | None:
    """The one of `regions`, taken in order, with which the frame becomes a hit or, without a polyp, a false alarm."""
    labelled, found = list(labelled_polyps(truth)), np.zeros_like(truth)
    for region in regions:
        found[region.box.slices] |= region.pixels
        if not labelled or any(is_hit(found[window], polyp) for _, window, polyp in labelled):
            return region
    return None


def region_fields(regions: Sequence[Polyp], truth: np.ndarray) -> dict[str, Any]:
    """A row's fields. `critical_score` is the highest minimum at which the frame is a hit or a false alarm."""
    critical = critical_region(regions, truth)
    outlines = [{"score": region.score, "on_polyp": on_polyp(region, truth)} for region in regions]
    return {"critical_score": critical.score if critical else None, "outlines": outlines}


def operating_curve(rows: Sequence[dict[str, Any]]) -> list[dict[str, float | None]]:
    def rate(has_polyp: bool, least: float) -> float | None:
        scores = [row["critical_score"] for row in rows if row["has_polyp"] == has_polyp]
        return float(np.mean([score is not None and score >= least for score in scores])) if scores else None

    return [
        {"min_score": least, "hit_rate": rate(True, least), "false_alarm_rate": rate(False, least)}
        for least in (step / _STEPS for step in range(_STEPS))
    ]


def reliability(rows: Sequence[dict[str, Any]]) -> list[dict[str, float]]:
    """For each fifth of the scale that has outlines: their mean score, and the share of them on a polyp."""
    pairs = np.array([(each["score"], each["on_polyp"]) for row in rows for each in row["outlines"]]).reshape(-1, 2)
    bins = np.minimum(pairs[:, 0] * _BINS, _BINS - 1).astype(int)
    groups = (pairs[bins == each] for each in np.unique(bins))
    return [
        {"outlines": len(group), "score": float(group[:, 0].mean()), "on_polyp": float(group[:, 1].mean())}
        for group in groups
    ]
