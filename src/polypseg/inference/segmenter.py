"""The Python interface: a model that is called on frames."""

import copy
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from polypseg.errors import UsageError
from polypseg.files import file_digest
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.own_models import (
    FunctionRuntime,
    ModelForm,
    ModuleRuntime,
    Normalisation,
    OwnOnnxRuntime,
    is_module,
)
from polypseg.inference.polyp import Polyp
from polypseg.inference.regions import rescore
from polypseg.inference.result import Result
from polypseg.inference.runtime import Runtime, open_runtime
from polypseg.media.framing import Box, crop_to_square
from polypseg.media.images import ImageSource, read_image
from polypseg.media.synthetic import synthetic_frame
from polypseg.media.view import frame_view
from polypseg.model_info import DEFAULT_MODEL, WATCHING_MODEL, ModelSource, locate_model
from polypseg.own_code import import_named, names_code
from polypseg.parallel import threads_beside

if TYPE_CHECKING:
    from polypseg.media.video import VideoSource
    from polypseg.tracking.frames import FrameResult, Watch

AnyModel = ModelSource | Callable[..., Any]


class Segmenter:
    """Outlines polyps. One instance may be called from several threads.

    `model` is "accurate", "fast", a run folder or an .onnx file. Without one, images go to "accurate", and in video
    "fast" watches and "accurate" gives second opinions.

    `device` is "auto", "cpu" or "cuda".
    `min_score` trades missed polyps against false alarms, and `threshold` moves the outlines; None is
    the model's own. `workers` is how many frames it is given at once, by `video` or by your own
    threads: 1 is the quickest per frame, and one per core the most frames per second. `threads` limits
    the cores that the network takes on a CPU.

    A model of your own is a function from an RGB uint8 array to (H, W) probabilities, or else a torch module or an
    ONNX file, with the `size` of its square input and its `normalisation`: "imagenet", "0-1", "0-255", or (means,
    deviations). Pass `logits` if it gives those.
    """

    def __init__(
        self,
        model: AnyModel | None = None,
        *,
        device: str = "auto",
        threshold: float | None = None,
        min_score: float | None = None,
        workers: int = 1,
        threads: int | None = None,
        size: int | None = None,
        normalisation: Normalisation | None = None,
        logits: bool = False,
    ) -> None:
        # Loaded only when a video comes, and then shared by this segmenter's copies.
        watcher = cache(lambda: Segmenter(WATCHING_MODEL, device=device, workers=workers, threads=threads))
        self._load_watcher = watcher if model is None else None
        model = DEFAULT_MODEL if model is None else model
        self.name, self.workers = model_name(model), max(1, workers)
        self.form = ModelForm(size, normalisation, logits)
        self.source = import_named(str(model)) if names_code(model) else model
        self.path = None if callable(self.source) else locate_model(self.source)
        self.runtime = self._open(device, threads or threads_beside(self.workers))
        self.info, self.device = self.runtime.info, self.runtime.device
        self.rule = OutlineSettings.of(self.info).changed(threshold, min_score)

    def __call__(self, image: ImageSource, view: Box | None = None) -> Result:
        """Segment a path, a file's bytes, a PIL image or an (H, W, 3) RGB uint8 array.

        `view` is the scope's view, if you know it.
        """
        return segment_with(self.runtime, read_image(image), self.rule, view)

    def video(self, source: "VideoSource") -> Iterator["FrameResult"]:
        """Segment and track a recording, a DICOM clip, a capture device or a stream URL, frame by frame.

        A source that is cut off or lost raises PolypsegError after its last good frame.
        """
        from polypseg.media.video import Video
        from polypseg.tracking.frames import FrameResult, follow

        with closing(Video(source)) as video, closing(follow(video, self.watch(every_frame=True))) as results:
            yield from (result for result in results if isinstance(result, FrameResult))

    def watch(self, *, every_frame: bool) -> "Watch":
        """How this watches a video."""
        from polypseg.tracking.frames import Watch

        watcher = self.watcher.with_settings(threshold=self.rule.threshold) if self.watcher else None
        judge = self._judge if watcher else None
        return Watch(watcher or self, self.rule.min_score, judge, self.workers, every_frame)

    @property
    def watcher(self) -> "Segmenter | None":
        """The quick model that looks at a video's frames first, if there is one."""
        return self._load_watcher() if self._load_watcher else None

    @property
    def has_watcher(self) -> bool:
        return self._load_watcher is not None

    @property
    def watcher_digest(self) -> str | None:
        """Read from the file, so that a run over images need not load the watcher."""
        return file_digest(locate_model(WATCHING_MODEL)) if self.has_watcher else None

    def alone(self) -> "Segmenter":
        """The same loaded model, without a watcher."""
        other = copy.copy(self)
        other._load_watcher = None
        return other

    def _judge(self, seen: Result, region: Polyp) -> float:
        result = self(seen.image, seen.view)
        assert result.logits is not None
        return rescore(region, result.logits, result.view, self.rule)

    def with_settings(self, *, threshold: float | None = None, min_score: float | None = None) -> "Segmenter":
        """The same loaded model under other settings."""
        other = copy.copy(self)
        other.rule = self.rule.changed(threshold, min_score)
        return other

    @cached_property
    def digest(self) -> str:
        """Tells apart models of one name: the SHA-256 of the file, or for code, of its answer to a test picture."""
        if self.path and not self.form.is_given:
            return file_digest(self.path)
        logits = self(synthetic_frame([(0.6, 0.5, 0.2)], seed=0)[0]).logits
        assert logits is not None
        answer = f"{logits.mean():.3g} {logits.std():.3g} {self.path and file_digest(self.path)}"
        return hashlib.sha256(answer.encode()).hexdigest()

    def _open(self, device: str, threads: int) -> Runtime:
        if self.path and not self.form.is_given:
            return open_runtime(self.path, device, self.workers, threads)
        runtime: Runtime
        if self.path:
            runtime = OwnOnnxRuntime(self.path, self.form, threads)
        elif is_module(self.source):
            runtime = ModuleRuntime(self.source, self.form)
        elif callable(self.source) and not isinstance(self.source, type):
            runtime = FunctionRuntime(self.source, self.form)
        else:
            raise UsageError(f"{self.name} is a class. Give an instance of it, with its trained weights.")
        if device not in {"auto", runtime.device}:
            raise UsageError("A model from elsewhere runs where it lies. Move it there, and leave the device at auto.")
        return runtime


def model_name(model: AnyModel) -> str:
    if callable(model):
        return getattr(model, "__name__", type(model).__name__)
    if not isinstance(model, str | os.PathLike):
        raise UsageError(f"A model is a name, a path, a function or a torch module, not a {type(model).__name__}.")
    return os.fspath(model)


def segment_with(runtime: Runtime, image: np.ndarray, settings: OutlineSettings, view: Box | None = None) -> Result:
    if not (view and runtime.info.crop_to_view):
        view = frame_view(image, runtime.info.crop_to_view)
    framed = crop_to_square(image, view, runtime.info.size) if runtime.info.size else image
    return Result.from_logits(image, view, runtime(framed), settings)
