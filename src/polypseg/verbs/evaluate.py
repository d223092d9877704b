"""`polypseg.evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path

from polypseg.datasets.discovery import DataSource, as_paths, find_datasets
from polypseg.datasets.recordings import has_recordings
from polypseg.errors import UsageError
from polypseg.evaluation.evaluate import score_datasets, select_split
from polypseg.evaluation.predictors import ModelPredictor, Predictor, SavedMaps
from polypseg.evaluation.protocols import PROTOCOLS
from polypseg.evaluation.scores import IncompleteScoresError, Scores
from polypseg.files import require_output_file, write_whole
from polypseg.inference.cost import measure_cost
from polypseg.inference.own_models import Normalisation
from polypseg.inference.segmenter import AnyModel, Segmenter
from polypseg.media.images import read_image
from polypseg.parallel import worker_count
from polypseg.results.reviewed_data import with_reviews
from polypseg.terminal import progress_bars


def evaluate(
    data: DataSource = (),
    model: AnyModel | None = None,
    *,
    predictions: str | PathLike[str] | None = None,
    protocol: str = "standard",
    split: str | None = None,
    polyp_free: DataSource = (),
    groups: str | PathLike[str] | None = None,
    classes: Sequence[str] = (),
    extra_rows: bool = False,
    min_score: float | None = None,
    threshold: float | None = None,
    device: str = "auto",
    size: int | None = None,
    normalisation: Normalisation | None = None,
    logits: bool = False,
    cost: bool = False,
    report: str | PathLike[str] | None = None,
) -> Scores:
    """Score a `model`, or a folder of saved `predictions`, against the labelled frames in `data`.

    `model` is a `Segmenter` or whatever one takes. `cost` also measures its size and speed, and `report` names a
    page to write. If a dataset cannot be scored, the error's `scores` has the others.
    """
    data = with_reviews(data)
    if has_recordings(as_paths(data), as_paths(polyp_free)):
        raise UsageError("These are recordings. Score them with polypseg.evaluate_video.")
    if (model is None) == (predictions is None):
        raise UsageError("Give either a model (--model) or saved maps (--predictions).")
    if protocol not in PROTOCOLS:
        raise UsageError(f"The protocol is one of {', '.join(PROTOCOLS)}, not {protocol!r}.")
    if (threshold, min_score) != (None, None) and (predictions or protocol != "standard"):
        raise UsageError("--min-score and --threshold apply only to a model under the standard protocol.")
    if predictions and (size or normalisation or logits or cost):
        raise UsageError("Saved maps take no size, normalisation, logits or cost. Those are for a model.")
    require_output_file(Path(report) if report else None, as_paths(data))
    datasets = select_split(find_datasets(data, polyp_free, groups, classes, extra_rows), split)

    predictor: Predictor
    if model is None:
        predictor = SavedMaps(Path(predictions or ""), datasets)
    else:
        if not isinstance(model, Segmenter):
            workers = worker_count()
            model = Segmenter(
                model, device=device, workers=workers, size=size, normalisation=normalisation, logits=logits
            )
        predictor = ModelPredictor(model.with_settings(threshold=threshold, min_score=min_score))
    with progress_bars() as progress:
        task = progress.add_task("Scoring", total=sum(len(dataset.samples) for dataset in datasets))
        scores = score_datasets(datasets, predictor, protocol, lambda: progress.advance(task))

    if cost and isinstance(model, Segmenter) and not scores.errors:
        # One frame at a time gets every core, as it does for a user.
        alone = Segmenter(model.source, device=model.device, **asdict(model.form))
        scores = replace(scores, cost=measure_cost(alone, read_image(datasets[0].samples[0].image)))
    if report and scores.datasets:
        from polypseg.reports.scores import scores_page  # slow to import

        write_whole(Path(report), scores_page(scores, datasets, predictor))
    if scores.errors:
        raise IncompleteScoresError(scores)
    return scores
