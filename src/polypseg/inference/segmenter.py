"""The Python interface: a model that is called on frames."""

import copy
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from polypseg.errors import UsageError
from polypseg.files import file_digest
from polypseg.inference.result import Result
from polypseg.inference.runtime import Runtime, open_runtime
from polypseg.media.framing import crop_to_square, frame_view
from polypseg.media.images import ImageSource, read_image
from polypseg.model_info import ModelSource, locate_model
from polypseg.parallel import threads_beside

if TYPE_CHECKING:
    from polypseg.inference.frames import FrameResult
    from polypseg.media.video import VideoSource


class Segmenter:
    """Outlines polyps. One instance may be called from several threads.

    `model` is "accurate", "fast", a run folder or an .onnx file. `device` is "auto", "cpu" or "cuda".
    `threshold` replaces the model's own. `workers` is how many frames it is given at once, by
    `video` or by your own threads: 1 is the quickest per frame, and one per core the most frames per second.
    """

    def __init__(
        self,
        model: ModelSource = "accurate",
        *,
        device: str = "auto",
        threshold: float | None = None,
        workers: int = 1,
    ) -> None:
        self.name, self.workers = str(model), max(1, workers)
        self.path = locate_model(model)
        self._runtime = open_runtime(self.path, device, threads_beside(self.workers))
        self.info, self.device = self._runtime.info, self._runtime.device
        self.threshold = self.info.threshold if threshold is None else _checked(threshold)

    def __call__(self, image: ImageSource) -> Result:
        """Segment a path, a file's bytes, a PIL image or an (H, W, 3) RGB uint8 array."""
        return segment_with(self._runtime, read_image(image), self.threshold)

    def video(self, source: "VideoSource") -> Iterator["FrameResult"]:
        """Segment and track a recording, a DICOM clip, a capture device or a stream URL, frame by frame.

        A source that is cut off or lost raises PolypsegError after its last good frame.
        """
        from polypseg.inference.frames import segment_frames
        from polypseg.media.video import Video

        with closing(Video(source)) as video:
            yield from segment_frames(video, self, self.threshold, self.workers)

    def at_threshold(self, threshold: float) -> "Segmenter":
        """The same loaded model, cutting at another probability."""
        other = copy.copy(self)
        other.threshold = _checked(threshold)
        return other

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the model's file, which tells apart models of one name."""
        return file_digest(self.path)


def _checked(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise UsageError(f"The threshold lies strictly between 0 and 1, not at {threshold}.")
    return threshold


def segment_with(runtime: Runtime, image: np.ndarray, threshold: float) -> Result:
    view = frame_view(image, runtime.info.crop_to_view)
    return Result(image, view, runtime(crop_to_square(image, view, runtime.info.size)), threshold)
