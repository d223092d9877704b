"""Where predictions come from: a model, or another tool's saved maps."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import cv2
import numpy as np

from polypseg.datasets.duplicates import fingerprint
from polypseg.datasets.outlines import Outlines
from polypseg.datasets.pairing import image_keys, name_key
from polypseg.datasets.samples import Dataset, Sample
from polypseg.datasets.seen_frames import SeenFrames
from polypseg.errors import PolypsegError, UsageError, name_some
from polypseg.evaluation.protocols import Prediction
from polypseg.files import legal_name, walk
from polypseg.media.kinds import is_picture
from polypseg.media.masks import MOST_LABELS, read_map_values
from polypseg.media.view import find_view

if TYPE_CHECKING:
    from polypseg.inference.segmenter import Segmenter


class Predictor(Protocol):
    about: dict[str, Any]

    def prepare(self, dataset: Dataset) -> None:
        """Raise PolypsegError if any frame of `dataset` will have no prediction."""

    def __call__(self, sample: Sample) -> tuple[Prediction, np.ndarray]:
        """The prediction and the truth, both at the truth's size."""


class ModelPredictor:
    def __init__(self, segmenter: "Segmenter") -> None:
        self._segmenter = segmenter
        self._seen = SeenFrames(segmenter.info.seen_frames) if segmenter.info.seen_frames else None
        self.about: dict[str, Any] = {
            "model": segmenter.name,
            "model_sha256": segmenter.digest,
            **segmenter.rule.adjustable,
            "training_data": segmenter.info.training_data,
        }

    def prepare(self, dataset: Dataset) -> None:
        """A model can answer for any frame."""

    def __call__(self, sample: Sample) -> tuple[Prediction, np.ndarray]:
        image, truth = sample.load()
        result = self._segmenter(image)
        seen = fingerprint(image[find_view(image).slices]) in self._seen if self._seen else None
        return Prediction(result.probability, result.mask, result.regions, seen), truth


class SavedMaps:
    """One map per image, paired by name, in a subfolder per dataset unless there is only one dataset."""

    def __init__(self, folder: Path, datasets: Sequence[Dataset]) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        self.about: dict[str, Any] = {"model": str(folder)}
        # `predict` keeps its maps one level down.
        self._folder = folder / "masks" if (folder / "masks").is_dir() else folder
        self._alone = len(datasets) == 1
        self._files: dict[str, Path] = {}
        self._labelled: dict[str, bool] = {}

    def prepare(self, dataset: Dataset) -> None:
        folder = self._folder / dataset.name
        if not folder.is_dir():
            if not self._alone:
                raise PolypsegError(f"{dataset.name} has no predictions: there is no folder {folder}.")
            folder = self._folder
        literal, marked = defaultdict(list), defaultdict(list)
        for file in walk(folder, is_picture):
            first, *others = image_keys(name_key(file, folder).removeprefix("images/"))
            literal[first].append(file)
            for key in others:
                marked[key].append(file)

        missing = []
        for sample in dataset.samples:
            keys = (
                name_key(Path(sample.name), Path(Path(sample.name).anchor)),
                name_key(sample.image, sample.image.parent),
            )
            # `predict` writes names that are legal on every system.
            files = next(
                (found for key in (*keys, *map(legal_name, keys)) if (found := literal[key] or marked[key])), []
            )
            if len(files) > 1:
                raise PolypsegError(f"{sample.key} has several predictions: {name_some(files)}.")
            if files:
                self._files[sample.key] = files[0]
            else:
                missing.append(sample.name)
        if missing:
            raise PolypsegError(f"{folder} has no prediction for {name_some(missing)} of {dataset.name}.")
        files = [self._files[sample.key] for sample in dataset.samples]
        if len(set(files)) < len(files):
            raise PolypsegError(f"Frames of {dataset.name} share a name, so mirror their subfolders in {folder}.")
        self._labelled[dataset.name] = _hold_labels(files)

    def __call__(self, sample: Sample) -> tuple[Prediction, np.ndarray]:
        values = read_map_values(self._files[sample.key])
        levels = (values > 0) * np.uint8(255) if self._labelled[sample.dataset] else _levels(values)
        if levels is None:
            raise PolypsegError(
                f"{self._files[sample.key]} holds values outside 0 to 1; save probabilities, not logits."
            )
        sizeless = isinstance(sample.mask, Outlines) and not sample.mask.size
        truth = sample.load()[1] if sizeless else sample.read_mask(levels.shape)[0]
        if levels.shape != truth.shape:
            if levels.shape == truth.shape[::-1]:
                raise PolypsegError(f"{self._files[sample.key]} is turned a quarter against its mask.")
            levels = cv2.resize(levels, truth.shape[::-1])
        return Prediction(levels, levels > 127), truth


def _levels(values: np.ndarray) -> np.ndarray | None:
    """Probabilities as uint8, with 255 for certainty. None if they are no probabilities."""
    if values.dtype == np.uint8:
        return values
    scaled = values * (255.0 if values.dtype.kind in "fb" else 1 / 257)
    return np.rint(scaled).astype(np.uint8) if scaled.min() >= 0 and scaled.max() <= 255 else None


def _hold_labels(files: Sequence[Path]) -> bool:
    """Whether the maps hold label or instance numbers. One faint map may be a probability, so all of them decide."""
    sharp = []
    for values in map(read_map_values, files):
        peak = values.max()
        # As probabilities, values this low would outline nothing at all.
        low = peak < (MOST_LABELS if values.dtype == np.uint8 else 2**15) and values.min() >= 0
        if not low or (values.dtype.kind == "f" and (values % 1).any()):
            return False
        if peak > 1:
            # A label borders on the background, where a probability falls off step by step.
            top = values == peak
            around = values[cv2.dilate(top.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~top]
            sharp.append(around.size > 0 and np.mean(around == 0) > 0.5)
    return sum(sharp) >= len(sharp) / 2
