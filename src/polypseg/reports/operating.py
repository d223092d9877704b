"""The plot of polyps hit against false alarms."""

import math

from polypseg.evaluation.evaluate import Scores
from polypseg.reports.pages import page

_MARKED = (0, 0.2, 0.4, 0.6, 0.8, 0.9)


def operating_plot(scores: Scores) -> str | None:
    """An SVG, or None unless a model was scored on frames both with and without a polyp."""
    points = scores.get("operating_curve")
    if not points or None in points[0].values():
        return None
    return page(
        "operating.svg",
        points=points,
        marks=[point for point in points if point["min_score"] in _MARKED],
        used=min(points, key=lambda point: abs(point["min_score"] - scores["min_score"])),
        widest=max(1, math.ceil(10 * points[0]["false_alarm_rate"])) / 10,
        lowest=min(9, math.floor(10 * points[-1]["hit_rate"])) / 10,
    )
