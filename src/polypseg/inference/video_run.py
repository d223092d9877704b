"""Turning one video into its folder of outputs."""

import json
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from polypseg.errors import PolypsegError
from polypseg.files import file_digest, write_whole
from polypseg.inference.findings import Findings
from polypseg.inference.frames import FrameResult, segment_frames
from polypseg.inference.output_folder import RESULTS_VERSION, VIDEO_OUTPUTS, read_record
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_png
from polypseg.media.kinds import is_stream
from polypseg.media.video import Video, VideoSource
from polypseg.media.video_writer import VideoWriter
from polypseg.parallel import map_ahead

Summary = dict[str, Any]


@dataclass(frozen=True)
class VideoRun:
    """Writes `polyps.json`, `frames.jsonl` and, as asked, the overlay and masks. Setting `stop` ends it cleanly."""

    segmenter: Segmenter
    overlay: bool = True
    masks: bool = False
    stop: threading.Event = field(default_factory=threading.Event)

    def finished(self, source: VideoSource, folder: Path) -> Summary | None:
        """The summary of an earlier run, if it is whole and its input has not changed."""
        if is_stream(source) or not (folder / "polyps.json").exists():
            return None
        summary = read_record(folder / "polyps.json")
        needed = ["frames.jsonl", *["overlay.mp4"] * self.overlay, *["masks"] * self.masks]
        needed += [finding["thumbnail"] for finding in summary["polyps"]]
        whole = summary["complete"] and all((folder / name).exists() for name in needed)
        return summary if whole and summary["sha256"] == file_digest(Path(source)) else None

    def process(
        self,
        source: VideoSource,
        folder: Path,
        show: Callable[[FrameResult, float | None], None] = lambda *_: None,
        name: str | None = None,
    ) -> Summary:
        """`show` gets each result and the video's duration. `name` replaces the source's own in the outputs.

        Raises only if the source cannot be opened. Whatever else ends it early, the outputs hold every frame
        up to there, and "stopped" says why.
        """
        with closing(Video(source, name)) as video:
            summary: Summary = {
                "format": RESULTS_VERSION,
                "source": video.name,
                "sha256": None if is_stream(source) else file_digest(Path(source)),
                "model": self.segmenter.name,
                **self.segmenter.rule.settings,
                "live": video.live,
                "complete": False,
                "stopped": "The run was killed.",
                **dict.fromkeys(("width", "height", "frames", "dropped", "seconds"), 0),
                "blank": [],
                "polyps": [],
            }
            write_whole(folder / "polyps.json", json.dumps(summary))
            _clear(folder)
            findings = Findings(folder)
            try:
                summary["stopped"] = self._write(video, folder, summary, findings, show)
            except PolypsegError as error:
                summary["stopped"] = str(error)
        summary |= {"complete": not summary["stopped"], "polyps": findings.finish(), "blank": findings.blank}
        write_whole(folder / "polyps.json", json.dumps(summary, indent=1))
        return summary

    def _write(
        self,
        video: Video,
        folder: Path,
        summary: Summary,
        findings: Findings,
        show: Callable[[FrameResult, float | None], None],
    ) -> str | None:
        """Returns why it stopped early, if it did."""
        with ExitStack() as stack:
            log = stack.enter_context((folder / "frames.jsonl").open("w", encoding="ascii", buffering=1))
            writer = (
                stack.enter_context(closing(VideoWriter(folder / "overlay.mp4", video.rate))) if self.overlay else None
            )

            def encode(result: FrameResult) -> None:
                if writer:
                    writer.write(result.overlay(), result.time)
                if self.masks:
                    write_whole(folder / "masks" / f"{result.frame:06d}.png", encode_png(result.mask))

            def record(result: FrameResult) -> FrameResult:
                print(json.dumps(result.to_dict()), file=log)
                findings.add(result)
                summary.update(width=result.width, height=result.height, frames=summary["frames"] + 1)
                summary.update(dropped=result.dropped, seconds=round(result.time + 1 / video.rate, 6))
                show(result, video.duration)
                return result

            segmenter = self.segmenter
            results = stack.enter_context(closing(segment_frames(video, segmenter, segmenter.rule, segmenter.workers)))
            # The log is written first, so that a live reader of it does not wait for the encoder.
            wanted = takewhile(lambda _: not self.stop.is_set(), results)
            for _ in map_ahead(encode, map(record, wanted), workers=1):
                pass
        if self.stop.is_set() and not video.live:
            return f"Stopped at {summary['seconds']:.2f} s of {video.name}, after {summary['frames']} frames."
        return None


def _clear(folder: Path) -> None:
    """Remove an earlier attempt's outputs, so that none outlives its input."""
    for path in (folder / name for name in VIDEO_OUTPUTS if name != "polyps.json"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
