"""Framed training images in a scratch file, so that each is decoded once and none has to stay in memory."""

import tempfile
import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError
from polypseg.files import absolute
from polypseg.media.framing import crop_to_square
from polypseg.media.view import frame_view
from polypseg.parallel import map_ahead
from polypseg.training.recipe import Recipe


class FrameStore:
    """`samples` as `size`×`size`×4 uint8 records: RGB, then the mask. `areas` are the shares that polyps cover."""

    def __init__(self, samples: Sequence[Sample], size: int, recipe: Recipe, run: Path) -> None:
        self.samples, self.size = samples, size
        self.areas = np.zeros(len(samples))
        self._places = np.arange(len(samples))
        self._crop_to_view = recipe.crop_to_view
        self._turn = threading.Lock()
        # On the run's disk, though its folder may not exist yet. Having no name, the file goes even after a kill.
        self._folder = next(folder for folder in (run, *absolute(run).parents) if folder.is_dir())
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115

    def __len__(self) -> int:
        return len(self.samples)

    def put(self, index: int, image: np.ndarray, mask: np.ndarray) -> None:
        """Store one sample's pictures. Several threads may call this."""
        view = frame_view(image, self._crop_to_view)
        planes = image, mask.view(np.uint8) * np.uint8(255)
        record = np.dstack([crop_to_square(plane, view, self.size) for plane in planes])
        self.areas[index] = record[..., 3].mean() / 255
        try:
            with self._turn:
                self._file.seek(index * record.nbytes)
                self._file.write(record.data)
                self._file.flush()
        except OSError as error:
            need = len(self) * record.nbytes / 1e9
            raise PolypsegError(f"Cannot cache {need:.1f} GB of frames in {self._folder}: {error.strerror}.") from error

    def fill(self) -> None:
        """Read and store every sample."""
        list(map_ahead(lambda index: self.put(index, *self.samples[index].load()), range(len(self))))

    def leave_out(self, keys: Collection[str]) -> None:
        """Drop the samples with these keys, and number the rest afresh."""
        kept = [index for index, sample in enumerate(self.samples) if sample.key not in keys]
        self.samples = [self.samples[index] for index in kept]
        self.areas, self._places = self.areas[kept], self._places[kept]

    def read(self, indices: Iterable[int]) -> np.ndarray:
        """(N, size, size, 4) uint8. Several threads may call this."""
        places = self._places[list(indices)].tolist()
        batch = np.empty((len(places), self.size, self.size, 4), np.uint8)
        for record, place in zip(batch, places, strict=True):
            with self._turn:
                self._file.seek(place * record.nbytes)
                self._file.readinto(record.data)
        return batch

    def close(self) -> None:
        self._file.close()
