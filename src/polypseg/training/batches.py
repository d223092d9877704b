"""Each step's batch: which frames, and what is done to them before the network sees them."""

from dataclasses import dataclass

import numpy as np
import torch
from lightning.fabric import Fabric
from torch import Tensor

from polypseg.training.artefacts import add_artefacts
from polypseg.training.augmentation import augment
from polypseg.training.frame_store import FrameStore
from polypseg.training.losses import difficulty
from polypseg.training.pasting import paste_decoy, paste_polyp
from polypseg.training.recipe import Recipe
from polypseg.training.sampling import HardFrames, Sampler, frame_weights

# Large polyps rarely have the tissue around them that pasting needs.
_LARGEST_DONOR = 0.15


@dataclass(frozen=True)
class Batch:
    """`indices` lists the frames of all processes; (N, 3, H, W) `images` and (N, 1, H, W) `masks` are this one's."""

    indices: list[int]
    images: Tensor
    masks: Tensor


class Batches:
    def __init__(self, fabric: Fabric, frames: FrameStore, recipe: Recipe) -> None:
        self._fabric, self._frames, self._recipe = fabric, frames, recipe
        weights = frame_weights(frames.samples, frames.areas, recipe.sampling)
        self._sampler = Sampler(weights, recipe.batch, recipe.seed)
        self.hard_frames = HardFrames(weights, frames.areas > 0, recipe.sampling)
        self._donors = np.flatnonzero((frames.areas > 0) & (frames.areas < _LARGEST_DONOR))

    def make(self, step: int, size: int) -> Batch:
        """Also seeds PyTorch for the step. Seeding each step afresh leaves no random state for a checkpoint to hold."""
        recipe, fabric = self._recipe, self._fabric
        indices = self.hard_frames.swap(self._sampler.batch(step), np.random.default_rng([recipe.seed, step, 1]))
        random = np.random.default_rng([recipe.seed, step, 2 + fabric.global_rank])
        torch.manual_seed(int(random.integers(2**32)))

        records = self._frames.read(self._mine(indices))
        for record in records:
            self._paste(record, random)
            add_artefacts(record, recipe.artefacts, random)
        return Batch(indices, *augment(torch.from_numpy(records).to(fabric.device), size, recipe.augmentation))

    def note(self, batch: Batch, logits: Tensor) -> None:
        """Remember how hard the network found each frame."""
        had_polyp = torch.from_numpy(self._frames.areas[self._mine(batch.indices)] > 0).to(logits.device)
        # Where a polyp was pasted in or cropped out, the result says nothing about the frame itself.
        same_class = had_polyp == batch.masks.any((1, 2, 3))
        everyones = self._fabric.all_gather(torch.where(same_class, difficulty(logits, batch.masks), torch.nan))
        assert isinstance(everyones, Tensor)
        self.hard_frames.note(batch.indices, everyones.view(self._fabric.world_size, -1).T.flatten().cpu().numpy())

    def _mine(self, indices: list[int]) -> list[int]:
        return indices[self._fabric.global_rank :: self._fabric.world_size]

    def _paste(self, record: np.ndarray, random: np.random.Generator) -> None:
        if not self._donors.size:
            return
        chance = self._recipe.augmentation.paste
        if random.random() < chance / 2:
            paste_decoy(record, self._donor(random), random)
        if random.random() < chance and not record[..., 3].any():
            paste_polyp(record, self._donor(random), random)

    def _donor(self, random: np.random.Generator) -> np.ndarray:
        return self._frames.read([random.choice(self._donors)])[0]
