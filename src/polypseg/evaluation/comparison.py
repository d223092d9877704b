"""Runs side by side, with paired differences from the first."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from polypseg.errors import UsageError
from polypseg.evaluation.bootstrap import interval, resampled_means
from polypseg.evaluation.evaluate import FIGURES, Scores


@dataclass(frozen=True)
class Comparison:
    """One run on one dataset. `difference`, `low` and `high` are None for the first run."""

    dataset: str
    run: str
    value: float
    difference: float | None = None
    low: float | None = None
    high: float | None = None


def compare(runs: Mapping[str, Scores], figure: str) -> list[Comparison]:
    """Each dataset that has the figure and, where there are several, their mean."""
    if figure not in FIGURES:
        raise UsageError(f"The metric is one of {', '.join(FIGURES)}, not {figure}.")
    (first_name, first), *_ = runs.items()
    for name, scores in runs.items():
        _require_comparable(first_name, first, name, scores)
    datasets = [name for name, summary in first["datasets"].items() if summary[figure] is not None]
    if not datasets:
        raise UsageError(f"None of these datasets has a figure for {figure}.")

    field, lines = FIGURES[figure], []
    for run, scores in runs.items():
        values, gaps, draws = [], [], []
        for seed, dataset in enumerate(datasets):
            ours = {row["name"]: row for row in scores["datasets"][dataset]["rows"]}
            theirs = [row for row in first["datasets"][dataset]["rows"] if field in row]
            paired = [ours[row["name"]][field] - row[field] for row in theirs]
            values.append(scores["datasets"][dataset][figure])
            gaps.append(np.mean(paired))
            draws.append(resampled_means(paired, [row["group"] for row in theirs], seed))
        parts = list(zip(datasets, values, gaps, draws, strict=True))
        if len(datasets) > 1:
            parts.append(("Mean", np.mean(values), np.mean(gaps), np.mean(draws, axis=0)))
        for place, (dataset, value, gap, draw) in enumerate(parts):
            change = () if run == first_name else (float(gap), *interval(draw))
            lines.append((place, Comparison(dataset, run, float(value), *change)))
    return [line for _, line in sorted(lines, key=lambda pair: pair[0])]


def _require_comparable(first_name: str, first: Scores, name: str, scores: Scores) -> None:
    if scores["protocol"] != first["protocol"]:
        raise UsageError(
            f"{first_name} used the {first['protocol']} protocol and {name} the {scores['protocol']} one, "
            "so they cannot be compared."
        )
    for dataset in sorted({*first["datasets"], *scores["datasets"]}):
        identities = {each["datasets"].get(dataset, {}).get("data_sha256") for each in (first, scores)}
        if len(identities) > 1:
            raise UsageError(f"{first_name} and {name} were not scored on the same frames and masks of {dataset}.")
