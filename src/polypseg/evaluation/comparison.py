"""Paired differences of runs from the first, with intervals and significance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from polypseg.errors import UsageError
from polypseg.evaluation.bootstrap import interval, resampled_means, unit_count
from polypseg.evaluation.scores import FIGURES, Scores

MEAN = "Mean"


@dataclass(frozen=True)
class Difference:
    """One run on one dataset. The fields after `value` are None for the first run.

    `p` is two-sided, and corrected by Holm's method for all the differences of the comparison.
    """

    dataset: str
    run: str
    value: float
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


@dataclass(frozen=True)
class _Paired:
    """A run's figure, its gap to the first run's, and the gap in each bootstrap draw of so many `units`."""

    value: float
    gap: float
    draws: np.ndarray
    units: int


def differences(runs: Mapping[str, Scores], figure: str) -> list[Difference]:
    """Each dataset that has the figure and, where there are several, their mean."""
    if figure not in FIGURES:
        raise UsageError(f"The metric is one of {', '.join(FIGURES)}, not {figure}.")
    (first_name, first), *_ = runs.items()
    for name, scores in runs.items():
        _require_comparable(first_name, first, name, scores)
    datasets = [name for name, summary in first.datasets.items() if getattr(summary, figure) is not None]
    if not datasets:
        raise UsageError(f"None of these datasets has a figure for {figure}.")

    paired = {run: _pair(first, scores, datasets, figure) for run, scores in runs.items()}
    lines = []
    for place, dataset in enumerate([*datasets, MEAN] if len(datasets) > 1 else datasets):
        for run in runs:
            each = paired[run][place]
            change = () if run == first_name else (each.gap, *interval(each.draws), _p_value(each))
            lines.append(Difference(dataset, run, each.value, *change))
    corrected = iter(holm([line.p for line in lines if line.p is not None]))
    return [line if line.p is None else replace(line, p=next(corrected)) for line in lines]


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1).tolist()


def _pair(first: Scores, other: Scores, datasets: list[str], figure: str) -> list[_Paired]:
    """One per dataset, and then their mean."""
    field, parts = FIGURES[figure], []
    for seed, dataset in enumerate(datasets):
        ours = {row["name"]: row for row in other.datasets[dataset].rows}
        theirs = [row for row in first.datasets[dataset].rows if field in row]
        gaps, groups = [ours[row["name"]][field] - row[field] for row in theirs], [row["group"] for row in theirs]
        value = getattr(other.datasets[dataset], figure)
        parts.append(_Paired(value, float(np.mean(gaps)), resampled_means(gaps, groups, seed), unit_count(groups)))
    mean = _Paired(
        float(np.mean([each.value for each in parts])),
        float(np.mean([each.gap for each in parts])),
        np.mean([each.draws for each in parts], axis=0),
        min(each.units for each in parts),
    )
    return [*parts, mean]


def _p_value(paired: _Paired) -> float:
    """A t-test whose standard error comes from the bootstrap, so that it respects groups."""
    from scipy.special import stdtr  # slow to import

    if paired.units < 2 or not paired.gap:
        return 1.0
    error = paired.draws.std() * np.sqrt(paired.units / (paired.units - 1))
    if error < 1e-12:  # every frame differs alike, which leaves only a sign test
        return min(1.0, 2 * 0.5**paired.units)
    return float(2 * stdtr(paired.units - 1, -abs(paired.gap) / error))


def _require_comparable(first_name: str, first: Scores, name: str, scores: Scores) -> None:
    if scores.protocol != first.protocol:
        raise UsageError(
            f"{first_name} used the {first.protocol} protocol and {name} the {scores.protocol} one, "
            "so they cannot be compared."
        )
    for dataset in sorted({*first.datasets, *scores.datasets}):
        ours, theirs = first.datasets.get(dataset), scores.datasets.get(dataset)
        if not (ours and theirs and ours.data_sha256 == theirs.data_sha256):
            raise UsageError(f"{first_name} and {name} were not scored on the same frames and masks of {dataset}.")
