"""`polypseg evaluate`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.options import (
    DATA_HELP,
    MODEL_HELP,
    ClassesOption,
    Device,
    DeviceOption,
    ExtraRowsOption,
    GroupsOption,
    MinScoreOption,
    PolypFreeOption,
    ThresholdOption,
)
from polypseg.cli.terminal import complain, printable, progress_bars
from polypseg.errors import UsageError


class Protocol(StrEnum):
    standard = "standard"
    pranet = "pranet"
    dcrnet = "dcrnet"


class Split(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"
    all = "all"


def evaluate(
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="DATA...", help=DATA_HELP),
    ] = None,
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    predictions: Annotated[Path | None, typer.Option(metavar="DIR", help="Another tool's saved maps.")] = None,
    protocol: Annotated[Protocol, typer.Option(help="How frames are scored.")] = Protocol.standard,
    polyp_free: PolypFreeOption = None,
    groups: GroupsOption = None,
    extra_rows: ExtraRowsOption = False,
    classes: ClassesOption = None,
    split: Annotated[Split | None, typer.Option(help="Frames to score. Default: test, if any are marked so.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write every figure, and a row per image.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with plots and worst cases.")
    ] = None,
    min_score: MinScoreOption = None,
    threshold: ThresholdOption = None,
    device: DeviceOption = Device.auto,
) -> None:
    """Score a model, or saved maps, against labelled frames."""
    from polypseg.datasets.discovery import find_datasets
    from polypseg.evaluation.evaluate import evaluate as score
    from polypseg.evaluation.evaluate import select_split
    from polypseg.evaluation.predictors import ModelPredictor, Predictor, SavedMaps
    from polypseg.files import require_output_file, write_whole
    from polypseg.parallel import worker_count
    from polypseg.reports.scores import scores_page, summary_rows
    from polypseg.reports.tables import render

    if bool(model) == bool(predictions):
        raise UsageError("Give either --model or --predictions.")
    if (threshold, min_score) != (None, None) and (predictions or protocol != Protocol.standard):
        raise UsageError("--min-score and --threshold apply only to a model under the standard protocol.")
    for path in (json_file, report):
        require_output_file(path, data or [])
    datasets = select_split(find_datasets(data or [], polyp_free or [], groups, classes or [], extra_rows), split)
    predictor: Predictor
    if predictions:
        predictor = SavedMaps(predictions, datasets)
    else:
        from polypseg.inference.segmenter import Segmenter

        predictor = ModelPredictor(
            Segmenter(str(model), device=device, threshold=threshold, min_score=min_score, workers=worker_count())
        )

    with progress_bars() as progress:
        task = progress.add_task("Scoring", total=sum(len(dataset.samples) for dataset in datasets))
        scores = score(datasets, predictor, protocol, lambda: progress.advance(task))
    for name, error in scores["errors"].items():
        complain(f"{name} was not scored. {error}")
    if scores["datasets"]:
        print(printable(f"{scores['model']}, {protocol} protocol\n{render(summary_rows(scores))}"))
        if json_file:
            write_whole(json_file, json.dumps(scores))
        if report:
            write_whole(report, scores_page(scores, datasets, predictor))
    if scores["errors"]:
        raise typer.Exit(1)
