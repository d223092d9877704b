"""Scoring whole datasets into the result that `--json` stores."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import cv2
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
from polypseg.evaluation.protocols import PROTOCOLS, FrameScore
from polypseg.evaluation.scores import FIGURES, DatasetScores, Scores
from polypseg.parallel import map_ahead

# Outlines are kept for pictures, in steps of this share of the frame's sides.
OUTLINE_GRID = 256
_MOST_OUTLINES = 20


def select_split(datasets: Sequence[Dataset], split: str | None) -> list[Dataset]:
    """Frames of `split`, or "all". By default, each DATA argument that marks test frames gives up its others.

    Frames that are linked to those left out would flatter a model, so they are refused.
    """
    if split not in (None, "all", *SPLITS):
        raise UsageError(f"The split is {', '.join(SPLITS)} or all, not {split!r}.")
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


def score_datasets(
    datasets: Sequence[Dataset], predictor: Predictor, protocol: str, advance: Callable[[], None] = lambda: None
) -> Scores:
    """A dataset with any unreadable frame or missing prediction gets no score, and is named under "errors"."""
    scored, errors = {}, {}
    for dataset in datasets:
        try:
            scored[dataset.name] = _summarise(_score_frames(dataset, predictor, protocol, advance))
        except UsageError:
            raise
        except PolypsegError as error:
            errors[dataset.name] = str(error)
    scores = Scores(protocol, datasets=scored, errors=errors, **predictor.about)
    if with_regions := [row for summary in scored.values() for row in summary.rows if "outlines" in row]:
        return replace(scores, operating_curve=operating_curve(with_regions), reliability=reliability(with_regions))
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
        except UsageError:  # the model is at fault, not this frame
            raise
        except PolypsegError as error:
            return str(error)
        if looks_inverted(sample, truth) and not truth.all():
            inverted.append(sample)
        frame = PROTOCOLS[protocol](prediction, truth)
        if protocol == "standard" and prediction.regions is not None:
            frame.row.update(region_fields(prediction.regions, truth))
        if prediction.seen is not None:
            frame.row["seen"] = prediction.seen
        frame.row["predicted"] = _coarse_outlines(prediction.mask)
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


def _summarise(frames: list[FrameScore]) -> DatasetScores:
    counted = [(frame.row, frame.e_curve) for frame in frames if frame.e_curve is not None]
    if counted:
        # Max E takes the one threshold that is best for the whole dataset.
        best = np.mean([curve for _, curve in counted], axis=0).argmax()
        for row, curve in counted:
            row["e_max"] = float(curve[best])

    rows = [frame.row for frame in frames]
    with_polyp = sum(row["has_polyp"] for row in rows)
    intervals = {}
    for figure, field in FIGURES.items():
        if known := [row for row in rows if field in row]:
            intervals[figure] = interval(
                resampled_means([row[field] for row in known], [row["group"] for row in known])
            )
    seen = sum(row["seen"] for row in rows) if "seen" in rows[0] else None

    recall: dict[str, dict[str, float | None]] = {}
    for size in SIZE_CLASSES:
        hits = [polyp["hit"] for row in rows for polyp in row["polyps"] if polyp["size"] == size]
        recall[size] = {"polyps": len(hits), "recall": float(np.mean(hits)) if hits else None}
    identity = hashlib.sha256(json.dumps(sorted((row["name"], row["truth"]) for row in rows)).encode()).hexdigest()
    return DatasetScores(
        images=len(rows),
        with_polyp=with_polyp,
        polyp_free=len(rows) - with_polyp,
        **_means(rows),
        intervals=intervals,
        recall_by_size=recall,
        data_sha256=identity,
        rows=rows,
        seen=seen,
        unseen=_means([row for row in rows if not row["seen"]]) if seen else None,
    )


def _means(rows: list[dict[str, Any]]) -> dict[str, Any]:
    values = {figure: [row[field] for row in rows if field in row] for figure, field in FIGURES.items()}
    return {figure: float(np.mean(each)) if each else None for figure, each in values.items()}


def _coarse_outlines(mask: np.ndarray) -> list[list[int]]:
    """The longest edges of a mask, each as x, y, x, y and so on."""
    small = cv2.resize(mask.view(np.uint8), (OUTLINE_GRID, OUTLINE_GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    edges = sorted(cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=len, reverse=True)
    return [cv2.approxPolyDP(edge, 0.8, True).ravel().astype(int).tolist() for edge in edges[:_MOST_OUTLINES]]
