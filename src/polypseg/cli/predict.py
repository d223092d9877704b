"""`polypseg predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polypseg.cli.options import MODEL_HELP, Device, DeviceOption, MinScoreOption, ThresholdOption
from polypseg.cli.terminal import complain, counted, progress_bars, say
from polypseg.errors import UsageError

if TYPE_CHECKING:
    from polypseg.results.image_run import ImageRun
    from polypseg.results.inputs import Input


def predict(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Images, videos, DICOM, folders of them, a capture device or a URL."),
    ],
    model: Annotated[
        str | None, typer.Option(help=f"{MODEL_HELP} Default: accurate, or fast for a live source on a CPU.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Folder for the results.")] = Path("polypseg-out"),
    device: DeviceOption = Device.auto,
    min_score: MinScoreOption = None,
    threshold: ThresholdOption = None,
    overlay: Annotated[bool, typer.Option(help="Write pictures and videos with the outlines drawn.")] = True,
    frame_masks: Annotated[bool, typer.Option("--frame-masks", help="Write a mask for each video frame.")] = False,
    coco: Annotated[bool, typer.Option("--coco", help="Also write the images' masks as coco.json, for CVAT.")] = False,
) -> None:
    """Outline the polyps in images and video."""
    from polypseg.files import absolute
    from polypseg.inference.runtime import resolve_device
    from polypseg.inference.segmenter import Segmenter
    from polypseg.media.kinds import is_stream
    from polypseg.parallel import worker_count
    from polypseg.results.folder import claim_folder, is_output
    from polypseg.results.image_run import ImageRun
    from polypseg.results.inputs import find_inputs, is_recording

    streams = [source for source in sources if is_stream(source)]
    if streams and len(sources) > 1:
        raise UsageError("A live source has no end to wait for, so give it alone.")
    inputs = [] if streams else find_inputs([Path(source) for source in sources], is_output)
    if not inputs and not streams:
        raise UsageError("Found no images or videos there.")
    recordings: list[Input] = []
    images: list[Input] = []
    root = absolute(out)
    for each in inputs:
        if any(is_output(part) for part in each.path.parents if part.parent == root):
            raise UsageError(f"{each.path} is one of the results in {out}. Choose another --out.")
        (recordings if is_recording(each.path) else images).append(each)

    model = model or ("fast" if streams and resolve_device(device) == "cpu" else "accurate")
    workers = worker_count() if recordings else min(len(images), worker_count())
    segmenter = Segmenter(model, device=device, threshold=threshold, min_score=min_score, workers=workers)
    claim_folder(out, segmenter)
    succeeded = not images or _predict_images(ImageRun(segmenter, out, overlay), images, coco)
    if recordings or streams:
        from polypseg.cli.predict_videos import predict_videos
        from polypseg.results.video_run import VideoRun

        succeeded &= predict_videos(VideoRun(segmenter, overlay, frame_masks), [*recordings, *streams], out)
    if not succeeded:
        raise typer.Exit(1)


def _predict_images(run: "ImageRun", images: list["Input"], coco: bool) -> bool:
    failed = skipped = positive = 0
    with progress_bars() as progress:
        for outcome in progress.track(run.process(images), len(images), description="Images"):
            if outcome.error:
                complain(outcome.error)
            failed += bool(outcome.error)
            skipped += outcome.skipped
            positive += outcome.polyps > 0
    # Once asked for, the COCO file is kept in step with the masks.
    if coco or (run.out / "coco.json").exists():
        from polypseg.datasets.coco import to_coco
        from polypseg.files import write_whole

        write_whole(run.out / "coco.json", to_coco(run.masks()))
    notes = [f", {skipped} done earlier"] * bool(skipped) + [f", {failed} failed"] * bool(failed)
    say(f"{counted(len(images), 'image')}: {positive} with a polyp{''.join(notes)}. The results are in {run.out}.")
    return not failed
