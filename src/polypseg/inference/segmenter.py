"""The Python interface: a model that is called on frames."""

import copy
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from polypseg.files import file_digest
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.result import Result
from polypseg.inference.runtime import Runtime, open_runtime
from polypseg.media.framing import Box, crop_to_square
from polypseg.media.images import ImageSource, read_image
from polypseg.media.view import frame_view
from polypseg.model_info import ModelSource, locate_model

if TYPE_CHECKING:
    from polypseg.media.video import VideoSource
    from polypseg.tracking.frames import FrameResult


class Segmenter:
    """Outlines polyps. One instance may be called from several threads.

    `model` is "accurate", "fast", a run folder or an .onnx file. `device` is "auto", "cpu" or "cuda".
    `min_score` trades missed polyps against false alarms, and `threshold` moves the outlines; None is
    the model's own. `workers` is how many frames it is given at once, by `video` or by your own
    threads: 1 is the quickest per frame, and one per core the most frames per second. `threads` limits
    the cores that the network takes on a CPU.
    """

    def __init__(
        self,
        model: ModelSource = "accurate",
        *,
        device: str = "auto",
        threshold: float | None = None,
        min_score: float | None = None,
        workers: int = 1,
        threads: int | None = None,
    ) -> None:
        self.name, self.workers = str(model), max(1, workers)
        self.path = locate_model(model)
        self._runtime = open_runtime(self.path, device, self.workers, threads)
        self.info, self.device = self._runtime.info, self._runtime.device
        self.rule = OutlineSettings.of(self.info).changed(threshold, min_score)

    def __call__(self, image: ImageSource, view: Box | None = None) -> Result:
        """Segment a path, a file's bytes, a PIL image or an (H, W, 3) RGB uint8 array.

        `view` is the scope's view, if you know it.
        """
        return segment_with(self._runtime, read_image(image), self.rule, view)

    def video(self, source: "VideoSource") -> Iterator["FrameResult"]:
        """Segment and track a recording, a DICOM clip, a capture device or a stream URL, frame by frame.

        A source that is cut off or lost raises PolypsegError after its last good frame.
        """
        from polypseg.media.video import Video
        from polypseg.tracking.frames import segment_frames

        with closing(Video(source)) as video:
            yield from segment_frames(video, self, self.workers)

    def with_settings(self, *, threshold: float | None = None, min_score: float | None = None) -> "Segmenter":
        """The same loaded model under other settings."""
        other = copy.copy(self)
        other.rule = self.rule.changed(threshold, min_score)
        return other

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the model's file, which tells apart models of one name."""
        return file_digest(self.path)


def segment_with(runtime: Runtime, image: np.ndarray, settings: OutlineSettings, view: Box | None = None) -> Result:
    if not (view and runtime.info.crop_to_view):
        view = frame_view(image, runtime.info.crop_to_view)
    return Result.from_logits(image, view, runtime(crop_to_square(image, view, runtime.info.size)), settings)
