"""The video part of `polypseg predict`."""

import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from polypseg.cli.terminal import complain, counted, printable, progress_bars, say
from polypseg.errors import PolypsegError
from polypseg.media.kinds import public_name
from polypseg.results.folder import video_folder
from polypseg.results.inputs import Input, UniqueNames
from polypseg.results.video_run import Summary, VideoRun, write_video_report
from polypseg.tracking.frames import FrameResult

_INTERRUPTED = 130


def predict_videos(run: VideoRun, videos: Sequence[Input | str], out: Path) -> bool:
    """Process recordings or a live source. Returns whether all were read to their end."""
    names, succeeded = UniqueNames(), True
    with _stop_on_signals(run):
        for video in videos:
            if isinstance(video, Input):
                source, relative, label = str(video.path), video.relative, video.relative.as_posix()
            else:
                source, label = video, public_name(video)
                relative = Path(re.sub(r"\W+", "-", label).strip("-"))
            folder = video_folder(out, source, relative, names)
            try:
                earlier = run.finished(source, folder)
                summary = earlier or _process(run, source, folder, label)
                write_video_report(folder, summary, label)
            except PolypsegError as error:
                complain(str(error))
                succeeded = False
                continue
            _describe(summary, label, folder, bool(earlier))
            succeeded &= summary["complete"]
            if run.stop.is_set() and not summary["live"]:
                raise typer.Exit(_INTERRUPTED)
    return succeeded


def _process(run: VideoRun, source: str, folder: Path, label: str) -> Summary:
    with progress_bars() as progress:
        task, began = progress.add_task(printable(label), total=None), time.monotonic()

        def show(result: FrameResult, duration: float | None) -> None:
            rate = (result.frame + 1 - result.dropped) / (time.monotonic() - began)
            note = f"{rate:.0f} frames/s" + (f", {result.dropped} dropped" if result.dropped else "")
            progress.update(task, total=duration, completed=result.time, description=f"{printable(label)}: {note}")

        return run.process(source, folder, show)


def _describe(summary: Summary, label: str, folder: Path, earlier: bool) -> None:
    if summary["stopped"]:
        complain(f"{summary['stopped']} What was processed is saved.")
    elif summary["live"]:
        say(f"The stream ended after {summary['seconds']:.1f} s.")
    notes = [f", {summary['dropped']} dropped"] * summary["live"] + [", done earlier"] * earlier
    say(
        f"{label}: {counted(len(summary['polyps']), 'finding')} in {counted(summary['frames'], 'frame')}"
        f"{''.join(notes)}. See {folder / 'report.html'}."
    )


@contextmanager
def _stop_on_signals(run: VideoRun) -> Iterator[None]:
    """Let Ctrl-C finish the files rather than tear them."""
    before = {number: signal.signal(number, lambda *_: run.stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
