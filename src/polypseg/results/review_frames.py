"""The pictures behind a results folder, read again from their sources, each with its outlines as reviewed."""

import bisect
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from polypseg.errors import PolypsegError
from polypseg.inference.polyp import mask_of
from polypseg.media.images import read_image
from polypseg.media.masks import read_mask
from polypseg.media.video import Video
from polypseg.results.clips import still_name
from polypseg.results.contents import Contents, StoredImage, StoredRecording
from polypseg.results.decisions import Decisions
from polypseg.results.frame_log import StoredFrames
from polypseg.results.image_log import ImageFiles
from polypseg.results.inputs import stamp_if_unchanged, stamp_of
from polypseg.results.review_items import REJECTED, Review, place_key
from polypseg.results.rows import read_rows, regions_of

# Further than this, it is quicker to open the recording again than to decode the way there.
_JUMP_SECONDS = 5.0


@dataclass(frozen=True)
class ReviewedFrames:
    contents: Contents
    review: Review

    def image(self, stored: StoredImage) -> np.ndarray:
        require_unchanged(stored.source, stored.stamp, stored.sha256)
        return read_image(Path(stored.source))

    def frames(self, recording: StoredRecording, numbers: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """In order. Of a stream, only each finding's best frame was kept, and the others are left out."""
        summary, wanted = recording.summary, sorted(set(numbers))
        if not summary.sha256:
            stills = {number: self.contents.out / recording.folder / still_name(number) for number in wanted}
            yield from ((number, read_image(path)) for number, path in stills.items() if path.exists())
            return
        require_unchanged(summary.source, summary.stamp, summary.sha256)
        times = self.times(recording)
        while wanted:
            with closing(Video(summary.source, start=max(0.0, times[wanted[0]] - 1e-3))) as video:
                left = len(wanted)
                for frame in video:
                    if frame.index == wanted[0]:
                        yield wanted.pop(0), frame.image()
                    if not wanted or frame.index > wanted[0] or times[wanted[0]] > frame.time + _JUMP_SECONDS:
                        break
            if len(wanted) == left:
                raise PolypsegError(f"Cannot find frame {wanted[0]} of {summary.source} again.")

    def times(self, recording: StoredRecording) -> dict[int, float]:
        """By the number of each frame that has a row."""
        log = self.contents.out / recording.folder / "frames.jsonl"
        return _times(log, stamp_of(log))

    def nearest(self, recording: StoredRecording, frame: int, step: int) -> int:
        """The frame that has a row `step` rows from `frame`."""
        numbers = list(self.times(recording))
        if not numbers:
            raise PolypsegError(f"No frame of {recording.label} could be read.")
        return numbers[min(max(0, bisect.bisect_left(numbers, frame) + step), len(numbers) - 1)]

    def models_mask(self, stored: StoredRecording | StoredImage, frame: int, shape: tuple[int, ...]) -> np.ndarray:
        """What the model outlined, without the findings that were rejected."""
        if isinstance(stored, StoredImage):
            return read_mask(ImageFiles.of(self.contents.out, stored.name).mask)
        findings = (item for item in self.review.items if item.kind == "finding" and item.place == stored.folder)
        standing = {item.number for item in findings if item.status != REJECTED}
        log = self.contents.out / stored.folder / "frames.jsonl"
        row = _stored_frames(log, stamp_of(log)).row(frame) or {"polyps": []}
        polyps = [polyp for polyp in row["polyps"] if polyp["track"] in standing]
        return mask_of(regions_of({"polyps": polyps}), *shape[:2])

    def mask(self, stored: StoredRecording | StoredImage, frame: int, shape: tuple[int, ...]) -> np.ndarray:
        """The reviewer's correction if there is one, and else the model's."""
        correction = self.review.corrections.get(place_key(stored), {}).get(frame)
        if not correction:
            return self.models_mask(stored, frame, shape)
        png = Decisions(self.contents.out).mask(correction.decision.id)
        return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0


def require_unchanged(source: str, stamp: str | None, sha256: str) -> None:
    if not stamp_if_unchanged(Path(source), stamp, sha256):
        raise PolypsegError(f"{source} has moved or changed. Run predict on it again, into the same folder.")


@lru_cache(4)
def _times(log: Path, _stamp: str) -> dict[int, float]:
    return {row["frame"]: row["time"] for row in read_rows(log)}


@lru_cache(4)
def _stored_frames(log: Path, _stamp: str) -> StoredFrames:
    return StoredFrames(log)
