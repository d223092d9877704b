"""`polypseg predict`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from polypseg.cli.locking import in_turn
from polypseg.cli.options import (
    MODEL_HELP,
    Device,
    DeviceOption,
    LogitsOption,
    MinScoreOption,
    NormalisationOption,
    SizeOption,
    ThresholdOption,
)
from polypseg.errors import UsageError, require_extra
from polypseg.terminal import progress_bars
from polypseg.times import parse_time

_INTERRUPTED = 130


def predict(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Images, videos, DICOM, folders of them, a capture device or a URL."),
    ],
    model: Annotated[
        str | None, typer.Option(help=f"{MODEL_HELP} Default: accurate, and in video fast with it.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Folder for the results.")] = Path("polypseg-out"),
    device: DeviceOption = Device.auto,
    min_score: MinScoreOption = None,
    threshold: ThresholdOption = None,
    overlay: Annotated[bool, typer.Option(help="Write pictures and videos with the outlines drawn.")] = True,
    frame_masks: Annotated[bool, typer.Option("--frame-masks", help="Write a mask for each video frame.")] = False,
    coco: Annotated[bool, typer.Option("--coco", help="Also write the images' masks as coco.json, for CVAT.")] = False,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Write a DICOM Segmentation, with the patient's tags, per DICOM input.")
    ] = False,
    start: Annotated[str, typer.Option(metavar="TIME", help="Begin each recording here: 90, 1:30 or 0:01:30.")] = "0",
    end: Annotated[str | None, typer.Option(metavar="TIME", help="End each recording here.")] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="local|ADDRESS", help="Spread the work over a Ray cluster with a shared disk.")
    ] = None,
    size: SizeOption = None,
    normalisation: NormalisationOption = None,
    logits: LogitsOption = False,
) -> None:
    """Outline the polyps in images and video."""
    from polypseg.cli.predict_progress import StudyProgress, passed_over_note
    from polypseg.inference.segmenter import Segmenter
    from polypseg.media.kinds import is_stream
    from polypseg.parallel import worker_count
    from polypseg.results.folder import require_own
    from polypseg.results.inputs import find_inputs
    from polypseg.results.outcome import Options
    from polypseg.results.study import Study, Workers, as_in_folder
    from polypseg.results.workers import LocalWorkers

    options = Options(overlay, frame_masks, coco, dicom, parse_time(start), parse_time(end) if end else None)
    if options.end is not None and options.end <= options.start:
        raise UsageError("--end must come after --start.")
    for extra, wanted in (("dicom", dicom), ("cluster", ray)):
        if wanted:
            require_extra(extra)
    streams = [source for source in sources if is_stream(source)]
    if streams and (len(sources) > 1 or ray):
        raise UsageError("A live source has no end to wait for, so give it alone, and without --ray.")
    inputs = find_inputs([] if streams else [Path(source) for source in sources], out)
    if not (inputs.images or inputs.recordings or streams):
        note = f" {passed_over_note(inputs.passed_over)}" if inputs.passed_over else ""
        raise UsageError(f"Found no images or videos there.{note}")

    workers = worker_count() if inputs.recordings else min(len(inputs.images), worker_count())
    # With a cluster, this process only plans.
    segmenter = Segmenter(
        model,
        device="cpu" if ray else device,
        threshold=threshold,
        min_score=min_score,
        workers=workers,
        size=size,
        normalisation=normalisation,
        logits=logits,
    )
    require_own(out)
    with ExitStack() as stack:
        stack.enter_context(in_turn(out))
        segmenter = as_in_folder(segmenter, out).with_settings(threshold=threshold, min_score=min_score)
        study = Study(out, segmenter, options, inputs.images, [*inputs.recordings, *streams])
        stop = threading.Event()
        progress = StudyProgress(study, stack.enter_context(progress_bars()))
        doers: Workers = LocalWorkers(segmenter, out, options, stop, progress.show_frame)
        if ray and (study.image_jobs or study.video_jobs):
            from polypseg.results.cluster import RayWorkers, connected

            stack.enter_context(connected(ray))
            doers = RayWorkers(segmenter, str(device), out, options, stop)
        stack.enter_context(_stop_on_signals(stop))
        study.run(doers, progress.report)
    progress.summarise(inputs.passed_over)
    if stop.is_set() and not (streams and progress.statuses["done"]):  # Ctrl-C is how a live source ends
        raise typer.Exit(_INTERRUPTED)
    if progress.statuses["incomplete"] or progress.statuses["failed"]:
        raise typer.Exit(1)


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Let Ctrl-C finish the files rather than tear them. A second one does not wait."""

    def ask_to_stop(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, ask_to_stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
