"""Evaluation results as a table and as a page."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polypseg.datasets.samples import Dataset, Sample
from polypseg.evaluation.predictors import Predictor
from polypseg.evaluation.scores import FIGURES, Scores
from polypseg.media.images import encode_jpeg, read_image
from polypseg.reports.pages import page
from polypseg.reports.pictures import outlined

_WORST = 8
_MARKED = (0, 0.2, 0.4, 0.6, 0.8, 0.9)


def scores_page(scores: Scores, datasets: Sequence[Dataset], predictor: Predictor) -> str:
    """The worst frames are predicted again, so that scoring need not keep any picture."""
    samples = {sample.key: sample for dataset in datasets for sample in dataset.samples}
    sections = []
    for name, summary in scores.datasets.items():
        with_polyp = sorted((row for row in summary.rows if row["has_polyp"]), key=lambda row: row["dice"])
        alarms = sorted((row for row in summary.rows if row.get("false_alarm")), key=lambda row: -row["outlined"])
        worst = [(row, f"Dice {row['dice']:.3f}") for row in with_polyp[:_WORST]]
        worst += [(row, f"false alarm on {row['outlined']:.1%}") for row in alarms[:_WORST]]
        sections.append(
            {
                "name": name,
                "summary": summary,
                "histogram": np.histogram([row["dice"] for row in with_polyp], 20, (0, 1))[0].tolist(),
                "worst": [_case(samples[f"{name}/{row['name']}"], note, predictor) for row, note in worst],
            }
        )
    return page("scores.html", scores=scores, plot=operating_plot(scores), sections=sections, figures=FIGURES)


def _case(sample: Sample, note: str, predictor: Predictor) -> dict[str, Any]:
    prediction, truth = predictor(sample)
    picture = outlined(read_image(sample.image), 360, truth, prediction.mask)
    return {"name": sample.image.name, "note": note, "picture": encode_jpeg(picture, 80)}


def operating_plot(scores: Scores) -> str | None:
    """An SVG, or None unless a model was scored on frames both with and without a polyp."""
    points: Any = scores.operating_curve
    if not points or None in points[0].values():
        return None
    return page(
        "operating.svg",
        points=points,
        marks=[point for point in points if point["min_score"] in _MARKED],
        used=min(points, key=lambda point: abs(point["min_score"] - scores.min_score)),
        widest=max(1, math.ceil(10 * points[0]["false_alarm_rate"])) / 10,
        lowest=min(9, math.floor(10 * points[-1]["hit_rate"])) / 10,
    )
