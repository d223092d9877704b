"""Framed training images in a scratch file, so that each is decoded once and none has to stay in memory."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from polypseg.datasets.samples import Sample
from polypseg.errors import PolypsegError
from polypseg.media.framing import crop_to_square, frame_view
from polypseg.parallel import map_ahead


class FrameStore:
    """Samples as `size`×`size`×4 uint8 records: RGB, then the mask."""

    def __init__(
        self,
        samples: Sequence[Sample],
        size: int,
        crop_to_view: bool,
        folder: Path,
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        self.samples, self.size = samples, size
        self.areas = np.zeros(len(samples))
        self._crop_to_view = crop_to_view
        # The file has no name, so it disappears even if the process is killed.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        try:
            self._fill(samples, advance)
        except OSError as error:
            need = len(samples) * size * size * 4 / 1e9
            raise PolypsegError(f"Cannot cache {need:.1f} GB of frames in {folder}: {error.strerror}.") from error

    def __len__(self) -> int:
        return len(self.samples)

    def _fill(self, samples: Sequence[Sample], advance: Callable[[], None]) -> None:
        for index, record in enumerate(map_ahead(self._frame, samples)):
            self.areas[index] = record[..., 3].mean() / 255
            self._file.write(record.data)
            advance()
        self._file.flush()

    def _frame(self, sample: Sample) -> np.ndarray:
        image, mask = sample.load()
        view = frame_view(image, self._crop_to_view)
        planes = image, mask.view(np.uint8) * np.uint8(255)
        return np.dstack([crop_to_square(plane, view, self.size) for plane in planes])

    def read(self, indices: Iterable[int]) -> np.ndarray:
        """(N, size, size, 4) uint8."""
        indices = list(indices)
        batch = np.empty((len(indices), self.size, self.size, 4), np.uint8)
        for record, index in zip(batch, indices, strict=True):
            self._file.seek(int(index) * record.nbytes)
            self._file.readinto(record.data)
        return batch

    def close(self) -> None:
        self._file.close()
