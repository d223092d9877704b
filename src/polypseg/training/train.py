"""A whole training run: from a recipe and samples to a run folder with a model."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import torch
from rich.progress import Progress

from polypseg.datasets.samples import Sample
from polypseg.datasets.splits import choose_validation
from polypseg.errors import UsageError
from polypseg.inference.model_info import ModelInfo
from polypseg.networks.backbones import RANDOM
from polypseg.networks.registry import build
from polypseg.training.frames import FrameStore
from polypseg.training.hardware import start_fabric
from polypseg.training.loop import Trainer, TrainingData
from polypseg.training.model import Model
from polypseg.training.recipe import Recipe
from polypseg.training.run_folder import RunFolder
from polypseg.training.sampling import frame_weights
from polypseg.training.storage import RunState

# Frames are cached a little larger than the input, so that zooming in finds real detail.
_CACHE_SCALE = 1.25


def train(
    recipe: Recipe,
    samples: Sequence[Sample],
    out: Path,
    *,
    start: Model | None = None,
    resume: bool = False,
    device: str = "auto",
    checkpoint_seconds: float = 120,
    progress: Progress | None = None,
) -> RunState | None:
    """Train into `out`, from `start` if given. Returns the final state, or None in a secondary process."""
    run, progress = RunFolder(out), progress or Progress(disable=True)
    samples = [sample for sample in samples if sample.split != "test"]
    if not samples:
        raise UsageError("The data holds only test frames, which are never trained on.")
    run.require_usable(resume)
    settings = {"recipe": recipe.model_dump(mode="json"), "frames": [sample.key for sample in samples]}
    run.require_same(settings)
    fabric = start_fabric(device, recipe.precision)
    if recipe.batch % fabric.world_size:
        raise UsageError(f"A batch of {recipe.batch} cannot be shared evenly by {fabric.world_size} processes.")
    fabric.barrier()  # every process has seen the folder before the first writes to it

    torch.manual_seed(recipe.seed)
    weights = RANDOM if run.checkpoint.exists() else recipe.backbone_weights
    network = start.network if start else build(recipe.network, recipe.size, weights)
    for size in (recipe.size, *(size for _, size in recipe.early_sizes)):
        if size % network.granule:
            raise UsageError(f"This network takes sizes that are multiples of {network.granule}, not {size}.")

    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        data, held = _prepare(recipe, samples, out, stack, progress)
        settings["validation"] = [sample.key for sample in held]
        run.require_same(settings)
        if fabric.is_global_zero:
            run.record(settings)
        counts = dict(Counter(samples[index].dataset for index in data.indices))
        info = ModelInfo(recipe.network.model_dump(mode="json"), recipe.size, recipe.crop_to_view, counts, recipe.terms)
        if start:
            terms = f"{start.info.terms} {recipe.terms}" if recipe.terms not in start.info.terms else start.info.terms
            info = replace(start.info, training_data=start.info.training_data | counts, terms=terms)

        task = progress.add_task("Training", total=100)

        def show(state: RunState) -> None:
            scores = [row["dice"] for row in state.history if row["dice"] is not None]
            note = f"{state.step * recipe.batch:,} images" + (f", Dice {scores[-1]:.3f}" if scores else "")
            progress.update(task, completed=100 * state.progress, description=f"Training: {note}")

        state = Trainer(fabric, Model(network, info), recipe, data, run).fit(show, checkpoint_seconds, bool(start))
    return state if fabric.is_global_zero else None


def _prepare(
    recipe: Recipe, samples: Sequence[Sample], out: Path, stack: ExitStack, progress: Progress
) -> tuple[TrainingData, list[Sample]]:
    """Read every frame once, and hold some out."""
    task = progress.add_task("Reading frames", total=len(samples))
    size, crop = round(recipe.size * _CACHE_SCALE), recipe.crop_to_view
    frames = stack.enter_context(closing(FrameStore(samples, size, crop, out, lambda n: progress.advance(task, n))))
    chosen = choose_validation(samples, frames.fingerprints, recipe.validation.share)
    held = [samples[index] for index in sorted(chosen)]
    validation = stack.enter_context(closing(FrameStore(held, recipe.size, crop, out)))
    indices = [index for index in range(len(samples)) if index not in chosen]
    weights = frame_weights([samples[index] for index in indices], frames.areas[indices], recipe.sampling)
    return TrainingData(frames, indices, weights, validation), held
