"""`polypseg evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import polypseg
from polypseg.cli.options import (
    DATA_HELP,
    MODEL_HELP,
    ClassesOption,
    Device,
    DeviceOption,
    ExtraRowsOption,
    GroupsOption,
    LogitsOption,
    MinScoreOption,
    NormalisationOption,
    PolypFreeOption,
    SizeOption,
    ThresholdOption,
)
from polypseg.errors import UsageError
from polypseg.terminal import complain, printable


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
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="For recordings: when or where each polyp is in view.")
    ] = None,
    split: Annotated[Split | None, typer.Option(help="Frames to score. Default: test, if any are marked so.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write every figure, and a row per image.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with plots and worst cases.")
    ] = None,
    min_score: MinScoreOption = None,
    threshold: ThresholdOption = None,
    device: DeviceOption = Device.auto,
    size: SizeOption = None,
    normalisation: NormalisationOption = None,
    logits: LogitsOption = False,
    cost: Annotated[bool, typer.Option("--cost", help="Also measure parameters, multiply-adds and latency.")] = False,
) -> None:
    """Score a model, or saved maps, against labelled frames or recordings."""
    from polypseg.datasets.recordings import has_recordings
    from polypseg.evaluation.scores import IncompleteScoresError
    from polypseg.files import require_output_file
    from polypseg.parallel import worker_count

    require_output_file(json_file, [*(data or []), *([labels] if labels else [])])
    if labels or has_recordings(data or [], polyp_free or []):
        if report or cost or split or groups or classes or protocol != Protocol.standard:
            raise UsageError("--report, --cost, --split, --groups, --classes and --protocol are for frames, not video.")
        segmenter = None
        if not predictions or model or (threshold, min_score) != (None, None):
            segmenter = polypseg.Segmenter(
                model, device=device, workers=worker_count(), size=size, normalisation=normalisation, logits=logits
            ).with_settings(threshold=threshold, min_score=min_score)
        video_scores = polypseg.evaluate_video(
            data or (), segmenter, labels=labels, predictions=predictions, polyp_free=polyp_free or ()
        )
        print(printable(video_scores.table()))
        if json_file:
            video_scores.save(json_file)
        return
    try:
        scores = polypseg.evaluate(
            data or (),
            model,
            predictions=predictions,
            protocol=str(protocol),
            split=split,
            polyp_free=polyp_free or (),
            groups=groups,
            classes=classes or (),
            extra_rows=extra_rows,
            min_score=min_score,
            threshold=threshold,
            device=device,
            size=size,
            normalisation=normalisation,
            logits=logits,
            cost=cost,
            report=report,
        )
    except IncompleteScoresError as error:
        complain(str(error))
        scores = error.scores
    if scores.datasets:
        print(printable(scores.table()))
        if json_file:
            scores.save(json_file)
    if scores.errors:
        raise typer.Exit(1)
