"""Where predictions come from: a model, or another tool's saved maps."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from polypseg.datasets.pairing import image_keys, name_key
from polypseg.datasets.samples import Dataset, Sample
from polypseg.errors import PolypsegError, UsageError, name_some
from polypseg.evaluation.protocols import Prediction
from polypseg.files import walk
from polypseg.media.kinds import is_picture
from polypseg.media.masks import read_map

if TYPE_CHECKING:
    from polypseg.inference.segmenter import Segmenter


class Predictor(Protocol):
    about: dict[str, object]

    def prepare(self, dataset: Dataset) -> None:
        """Raise PolypsegError if any frame of `dataset` will have no prediction."""

    def __call__(self, sample: Sample) -> tuple[Prediction, np.ndarray]:
        """The prediction and the truth, both at the truth's size."""


class ModelPredictor:
    def __init__(self, segmenter: "Segmenter") -> None:
        self._segmenter = segmenter
        self.about: dict[str, object] = {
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
        return Prediction(result.probability, result.mask, result.regions), truth


class SavedMaps:
    """One map per image, paired by name, in a subfolder per dataset unless there is only one dataset."""

    def __init__(self, folder: Path, datasets: Sequence[Dataset]) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.")
        self.about: dict[str, object] = {"model": str(folder)}
        # `predict` keeps its maps one level down.
        self._folder = folder / "masks" if (folder / "masks").is_dir() else folder
        self._alone = len(datasets) == 1
        self._files: dict[str, Path] = {}
        self._zero_one: dict[str, bool] = {}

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
            files = next((found for key in keys if (found := literal[key] or marked[key])), [])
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
        # One map that peaks at 1 may be a faint probability; a whole folder of them holds 0/1 masks.
        self._zero_one[dataset.name] = all(read_map(file).max() <= 1 for file in files)

    def __call__(self, sample: Sample) -> tuple[Prediction, np.ndarray]:
        levels = read_map(self._files[sample.key])
        if self._zero_one[sample.dataset]:
            levels = levels * np.uint8(255)
        truth, _ = sample.read_mask(levels.shape)
        if levels.shape != truth.shape:
            if levels.shape == truth.shape[::-1]:
                raise PolypsegError(f"{self._files[sample.key]} is turned a quarter against its mask.")
            levels = cv2.resize(levels, truth.shape[::-1])
        return Prediction(levels, levels > 127), truth
