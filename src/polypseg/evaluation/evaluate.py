"""Scoring whole datasets into the result that `--json` stores."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polypseg.datasets.discovery import require_no_problems
from polypseg.datasets.inspection import inspect, inverted_masks, leaks_among, looks_inverted, mask_digest
from polypseg.datasets.polyp_sizes import SIZE_CLASSES
from polypseg.datasets.samples import Dataset, Sample
from polypseg.datasets.split_names import SPLITS
from polypseg.errors import PolypsegError, UsageError
from polypseg.evaluation.bootstrap import interval, resampled_means
from polypseg.evaluation.operating import operating_curve, region_fields, reliability
from polypseg.evaluation.predictors import Predictor
from polypseg.evaluation.protocols import METRICS, PROTOCOLS, FrameScore
from polypseg.parallel import map_ahead

SCORES_VERSION = 1
# A dataset's figure, and the field of the rows that it is the mean of.
FIGURES = {**{name: name for name in METRICS}, "hit_rate": "hit", "false_alarm_rate": "false_alarm"}

Scores = dict[str, Any]


def select_split(datasets: Sequence[Dataset], split: str | None) -> list[Dataset]:
    """Frames of `split`, or "all". By default, each DATA argument that marks test frames gives up its others.

    Frames that are linked to those left out would flatter a model, so they are refused.
    """
    if split == "all":
        return list(datasets)
    with_test = {each.given for each in datasets if any(sample.split == "test" for sample in each.samples)}
    kept = []
    for dataset in datasets:
        wanted = {split} if split else {"test", None} if dataset.given in with_test else {*SPLITS, None}
        kept.append(replace(dataset, samples=[sample for sample in dataset.samples if sample.split in wanted]))
    if not any(dataset.samples for dataset in kept):
        raise UsageError(f"No frame is marked as {split}.")
    cut = {whole.given for whole, part in zip(datasets, kept, strict=True) if len(part.samples) < len(whole.samples)}
    if samples := [sample for dataset in datasets if dataset.given in cut for sample in dataset.samples]:
        require_no_problems(leaks_among(samples, inspect(samples)[0]))
    return [dataset for dataset, whole in zip(kept, datasets, strict=True) if dataset.samples or not whole.samples]


def evaluate(
    datasets: Sequence[Dataset], predictor: Predictor, protocol: str, advance: Callable[[], None] = lambda: None
) -> Scores:
    """A dataset with any unreadable frame or missing prediction gets no score, and is named under "errors"."""
    scored, errors = {}, {}
    for dataset in datasets:
        try:
            scored[dataset.name] = _summarise(_score_frames(dataset, predictor, protocol, advance))
        except PolypsegError as error:
            errors[dataset.name] = str(error)
    scores = {"format": SCORES_VERSION, "protocol": protocol, **predictor.about, "datasets": scored, "errors": errors}
    if with_regions := [row for summary in scored.values() for row in summary["rows"] if "outlines" in row]:
        scores |= {"operating_curve": operating_curve(with_regions), "reliability": reliability(with_regions)}
    return scores


def read_scores(path: Path) -> Scores:
    try:
        scores = json.loads(path.read_bytes())
        newer = scores["format"] > SCORES_VERSION
        whole = scores["protocol"] in PROTOCOLS and all(each["rows"] for each in scores["datasets"].values())
    except (ValueError, KeyError, TypeError, AttributeError):
        newer, whole = False, False
    if newer:
        raise UsageError(f"{path} was written by a newer polypseg. Upgrade to open it.")
    if not whole:
        raise UsageError(f"{path} is not a result of `polypseg evaluate --json`.")
    return scores


def _score_frames(
    dataset: Dataset, predictor: Predictor, protocol: str, advance: Callable[[], None]
) -> list[FrameScore]:
    require_no_problems(dataset.problems)
    predictor.prepare(dataset)
    inverted = []

    def score(sample: Sample) -> FrameScore | str:
        try:
            prediction, truth = predictor(sample)
        except PolypsegError as error:
            return str(error)
        if looks_inverted(sample, truth) and not truth.all():
            inverted.append(sample)
        frame = PROTOCOLS[protocol](prediction, truth)
        if protocol == "standard" and prediction.regions is not None:
            frame.row.update(region_fields(prediction.regions, truth))
        label = mask_digest(truth).hex()[:16] if truth.any() else None
        return replace(frame, row={"name": sample.name, "group": sample.group, "truth": label, **frame.row})

    outcomes = []
    for outcome in map_ahead(score, dataset.samples):
        outcomes.append(outcome)
        advance()
    require_no_problems([outcome for outcome in outcomes if isinstance(outcome, str)])
    if inverted:
        raise PolypsegError(inverted_masks(inverted))
    return [outcome for outcome in outcomes if isinstance(outcome, FrameScore)]


def _summarise(frames: list[FrameScore]) -> dict[str, Any]:
    counted = [(frame.row, frame.e_curve) for frame in frames if frame.e_curve is not None]
    if counted:
        # Max E takes the one threshold that is best for the whole dataset.
        best = np.mean([curve for _, curve in counted], axis=0).argmax()
        for row, curve in counted:
            row["e_max"] = float(curve[best])

    rows = [frame.row for frame in frames]
    with_polyp = sum(row["has_polyp"] for row in rows)
    summary: dict[str, Any] = {"images": len(rows), "with_polyp": with_polyp, "polyp_free": len(rows) - with_polyp}
    intervals = {}
    for figure, field in FIGURES.items():
        known = [row for row in rows if field in row]
        values = [row[field] for row in known]
        summary[figure] = float(np.mean(values)) if values else None
        if values:
            intervals[figure] = interval(resampled_means(values, [row["group"] for row in known]))

    recall = {}
    for size in SIZE_CLASSES:
        hits = [polyp["hit"] for row in rows for polyp in row["polyps"] if polyp["size"] == size]
        recall[size] = {"polyps": len(hits), "recall": float(np.mean(hits)) if hits else None}
    identity = hashlib.sha256(json.dumps(sorted((row["name"], row["truth"]) for row in rows)).encode()).hexdigest()
    return summary | {"intervals": intervals, "recall_by_size": recall, "data_sha256": identity, "rows": rows}
