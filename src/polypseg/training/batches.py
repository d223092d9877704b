"""Each step's batch: which frames, and what is done to them before the network sees them."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor

from polypseg.parallel import worker_count
from polypseg.training.artefacts import add_artefacts
from polypseg.training.augmentation import augment
from polypseg.training.frame_store import FrameStore
from polypseg.training.losses import difficulty
from polypseg.training.pasting import paste_decoy, paste_polyp
from polypseg.training.recipe import Recipe
from polypseg.training.sampling import HardFrames, Sampler, frame_weights

# Large polyps rarely have the tissue around them that pasting needs.
_LARGEST_DONOR = 0.15
# The same on every machine, since it decides which difficulties a batch is chosen by.
_AHEAD = 8


@dataclass(frozen=True)
class Batch:
    """`indices` lists the frames of all processes; (N, 3, H, W) `images` and (N, 1, H, W) `masks` are this one's."""

    indices: list[int]
    images: Tensor
    masks: Tensor


class Batches:
    """Threads prepare the next few batches while the network trains on this one."""

    def __init__(self, fabric: Fabric, frames: FrameStore, recipe: Recipe) -> None:
        self._fabric, self._frames, self._recipe = fabric, frames, recipe
        weights = frame_weights(frames.samples, frames.areas, recipe.sampling)
        self._sampler = Sampler(weights, recipe.batch, recipe.seed)
        self._hard_frames = HardFrames(weights, frames.areas > 0, recipe.sampling)
        self._donors = np.flatnonzero((frames.areas > 0) & (frames.areas < _LARGEST_DONOR))
        self._threads = ThreadPoolExecutor(1 if fabric.device.type == "cpu" else worker_count())
        self._coming: deque[tuple[list[int], Future[np.ndarray]]] = deque()

    def make(self, step: int, size: int) -> Batch:
        """Also seeds PyTorch for the step. Seeding each step afresh leaves no random state for a checkpoint to hold."""
        for later in range(step + len(self._coming), step + _AHEAD + 1):
            self._start(later, self._hard_frames.swap(self._sampler.batch(later), self._random(later, "frames")))
        indices, prepared = self._coming.popleft()
        torch.manual_seed(int(self._random(step, "torch").integers(2**32)))
        records = torch.from_numpy(prepared.result()).to(self._fabric.device)
        return Batch(indices, *augment(records, size, self._recipe.augmentation))

    def note(self, batch: Batch, logits: Tensor) -> None:
        """Remember how hard the network found each frame."""
        had_polyp = torch.from_numpy(self._frames.areas[self._mine(batch.indices)] > 0).to(logits.device)
        # Where a polyp was pasted in or cropped out, the result says nothing about the frame itself.
        same_class = had_polyp == batch.masks.any((1, 2, 3))
        everyones = self._fabric.all_gather(torch.where(same_class, difficulty(logits, batch.masks), torch.nan))
        assert isinstance(everyones, Tensor)
        self._hard_frames.note(batch.indices, everyones.view(self._fabric.world_size, -1).T.flatten().cpu().numpy())

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs for the same batches to follow."""
        return {
            "difficulty": torch.from_numpy(self._hard_frames.difficulty),
            "coming": torch.tensor([indices for indices, _ in self._coming]),
        }

    def restore(self, state: dict[str, Tensor], step: int) -> None:
        self._hard_frames.difficulty[:] = state["difficulty"].numpy()
        for later, indices in enumerate(state["coming"].tolist(), step):
            self._start(later, indices)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _start(self, step: int, indices: list[int]) -> None:
        self._coming.append((indices, self._threads.submit(self._prepare, step, indices)))

    def _prepare(self, step: int, indices: list[int]) -> np.ndarray:
        records, random = self._frames.read(self._mine(indices)), self._random(step, "artefacts")
        for record in records:
            self._paste(record, random)
            add_artefacts(record, self._recipe.artefacts, random)
        return records

    def _random(self, step: int, use: Literal["frames", "artefacts", "torch"]) -> np.random.Generator:
        """All processes choose the same frames, and each changes its share in its own way."""
        process = 0 if use == "frames" else self._fabric.global_rank
        return np.random.default_rng([self._recipe.seed, step, process, *use.encode()])

    def _mine(self, indices: list[int]) -> list[int]:
        return indices[self._fabric.global_rank :: self._fabric.world_size]

    def _paste(self, record: np.ndarray, random: np.random.Generator) -> None:
        if not self._donors.size:
            return
        settings = self._recipe.augmentation
        if random.random() < max(settings.paste, settings.paste_beside) / 2:
            paste_decoy(record, self._donor(random), settings.smallest_paste, random)
        if random.random() < (settings.paste_beside if record[..., 3].any() else settings.paste):
            paste_polyp(record, self._donor(random), settings.smallest_paste, random)

    def _donor(self, random: np.random.Generator) -> np.ndarray:
        return self._frames.read([random.choice(self._donors)])[0]
