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
from polypseg.inference.drawing import draw_polyps
from polypseg.inference.segmenter import Segmenter
from polypseg.media.images import encode_jpeg, encode_png, shrink
from polypseg.media.kinds import is_stream
from polypseg.media.video import Video, VideoSource
from polypseg.media.video_writer import VideoWriter
from polypseg.parallel import map_ahead
from polypseg.reports.pages import page
from polypseg.results.folder import RESULTS_VERSION, VIDEO_OUTPUTS, read_record
from polypseg.tracking.findings import Finding, Findings
from polypseg.tracking.frames import FrameResult, segment_frames

Summary = dict[str, Any]
_THUMBNAIL = 400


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
                **self.segmenter.rule.adjustable,
                "live": video.live,
                "complete": False,
                "stopped": "The run was killed.",
                **dict.fromkeys(("width", "height", "frames", "dropped", "seconds"), 0),
                "blank": [],
                "polyps": [],
            }
            write_whole(folder / "polyps.json", json.dumps(summary))
            _clear(folder)
            findings = Findings()
            try:
                summary["stopped"] = self._write(video, folder, summary, findings, show)
            except PolypsegError as error:
                summary["stopped"] = str(error)
        summary["polyps"] += [_store(finding, folder) for finding in findings.finish()]
        summary["polyps"].sort(key=lambda finding: finding["track"])
        summary["complete"] = not summary["stopped"]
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

            latest = [-1.0]

            def encode(result: FrameResult) -> None:
                if writer:
                    writer.write(result.overlay(), result.time)
                if self.masks:
                    write_whole(folder / "masks" / f"{result.frame:06d}.png", encode_png(result.mask))

            def record(result: FrameResult) -> FrameResult:
                print(json.dumps(result.to_dict()), file=log)
                summary["polyps"] += [_store(finding, folder) for finding in findings.add(result)]
                if result.blank:
                    if not summary["blank"] or summary["blank"][-1][1] != latest[0]:
                        summary["blank"].append([result.time, result.time])
                    summary["blank"][-1][1] = result.time
                latest[0] = result.time
                summary.update(width=result.width, height=result.height, frames=summary["frames"] + 1)
                summary.update(dropped=result.dropped, seconds=round(result.time + 1 / video.rate, 6))
                show(result, video.duration)
                return result

            segmenter = self.segmenter
            results = stack.enter_context(closing(segment_frames(video, segmenter, segmenter.workers)))
            # The log is written first, so that a live reader of it does not wait for the encoder.
            wanted = takewhile(lambda _: not self.stop.is_set(), results)
            for _ in map_ahead(encode, map(record, wanted), workers=1):
                pass
        if self.stop.is_set() and not video.live:
            return f"Stopped at {summary['seconds']:.2f} s of {video.name}, after {summary['frames']} frames."
        return None


def write_video_report(folder: Path, summary: Summary, name: str) -> None:
    pictures = {finding["track"]: (folder / finding["thumbnail"]).read_bytes() for finding in summary["polyps"]}
    write_whole(folder / "report.html", page("video.html", summary=summary, name=name, pictures=pictures))


def _store(finding: Finding, folder: Path) -> dict[str, Any]:
    """Write the finding's thumbnail, and give its entry in the summary."""
    best, polyp, thumbnail = finding.best, finding.polyp, f"thumbnails/{finding.polyp.track}.jpg"
    picture = draw_polyps(best.image.copy(), [polyp])[best.view.slices]
    write_whole(folder / thumbnail, encode_jpeg(shrink(picture, _THUMBNAIL), 82))
    return {
        "track": polyp.track,
        "first_frame": finding.first_frame,
        "last_frame": finding.last_frame,
        "first_time": finding.first_time,
        "last_time": finding.last_time,
        "frames": finding.frames,
        "best_frame": best.frame,
        "best_time": best.time,
        "peak_score": round(polyp.score, 4),
        "box": list(polyp.box),
        "thumbnail": thumbnail,
    }


def _clear(folder: Path) -> None:
    """Remove an earlier attempt's outputs, so that none outlives its input."""
    for path in (folder / name for name in VIDEO_OUTPUTS if name != "polyps.json"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
