"""A whole training run: from a recipe and samples to a run folder with a model."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from rich.progress import Progress

from polypseg.datasets.check import check
from polypseg.datasets.discovery import require_no_problems
from polypseg.datasets.inspection import inspect
from polypseg.datasets.samples import Sample
from polypseg.datasets.splits import choose_validation
from polypseg.errors import UsageError
from polypseg.model_info import ModelInfo
from polypseg.networks.backbones import RANDOM
from polypseg.networks.loading import load_model
from polypseg.networks.model import Model
from polypseg.networks.registry import build
from polypseg.training.calibration import calibrated
from polypseg.training.export import export
from polypseg.training.frames import FrameStore
from polypseg.training.hardware import start_fabric
from polypseg.training.loop import Trainer, TrainingData, kept_row
from polypseg.training.recipe import Recipe
from polypseg.training.run_folder import RunFolder
from polypseg.training.sampling import frame_weights
from polypseg.training.storage import HistoryRow, RunState, save_weights

# Frames are cached a little larger than the input, so that zooming in finds real detail.
_CACHE_SCALE = 1.25
_PARITY_FRAMES = 4


@dataclass(frozen=True)
class Trained:
    """One row per validation, and the row whose weights the run's model has."""

    history: list[HistoryRow]
    kept: HistoryRow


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
    on_check: Callable[[dict[str, Any]], None] = lambda _: None,
    on_validation: Callable[[HistoryRow], None] = lambda _: None,
) -> Trained | None:
    """Train into `out`, from `start` if given. Returns None in all but the first of several processes."""
    run, progress = RunFolder(out), progress or Progress(disable=True)
    samples = [sample for sample in samples if sample.split != "test"]
    if not samples:
        raise UsageError("Every frame is marked as test, by its folder's name or in a list, so none is trained on.")
    run.require_usable(resume)
    teacher = load_model(recipe.teacher) if recipe.teacher else None
    settings = {
        "recipe": recipe.model_dump(mode="json"),
        "starting_model": _identity(start) if start else None,
        "teacher_model": _identity(teacher) if teacher else None,
        "frames": [sample.key for sample in samples],
    }
    run.require_same(settings)
    fabric = start_fabric(device, recipe.precision)
    if recipe.batch % fabric.world_size:
        raise UsageError(f"A batch of {recipe.batch} cannot be shared evenly by {fabric.world_size} processes.")

    torch.manual_seed(recipe.seed)
    weights = RANDOM if run.checkpoint.exists() else recipe.backbone_weights
    network = start.network if start else build(recipe.network, recipe.size, weights)
    for size in (recipe.size, *(size for _, size in recipe.early_sizes)):
        if size % network.granule:
            raise UsageError(f"This network takes sizes that are multiples of {network.granule}, not {size}.")

    with ExitStack() as stack:
        task = progress.add_task("Checking frames", total=len(samples))
        stack.callback(progress.remove_task, task)
        facts, problems = inspect(samples, lambda: progress.advance(task))
        report = check(facts, problems)
        if fabric.is_global_zero:
            on_check(report)
        require_no_problems(report["problems"])

        progress.reset(task, description="Caching frames")
        data, held = _prepare(recipe, samples, out, stack, lambda: progress.advance(task))
        settings["validation"] = [sample.key for sample in held]
        settings["labels"] = hashlib.sha256(b"".join(each.mask_digest for each in facts)).hexdigest()
        run.require_same(settings)
        fabric.barrier()  # every process has seen the folder before the first writes to it
        if fabric.is_global_zero:
            run.record(settings)

        def show(state: RunState) -> None:
            if fabric.is_global_zero and state.history and state.history[-1]["step"] == state.step:
                on_validation(state.history[-1])
            scores = [row["dice"] for row in state.history if row["dice"] is not None]
            note = f"{state.step * recipe.batch:,} images" + (f", Dice {scores[-1]:.3f}" if scores else "")
            progress.update(task, completed=state.progress, description=f"Training: {note}")

        progress.reset(task, total=1, description="Training")
        counts = Counter(samples[index].dataset for index in data.indices)
        resumed = run.checkpoint.exists() and run.weights.exists()
        model = Model(network, load_model(run.weights).info if resumed else _info(recipe, counts, start, teacher))
        history = Trainer(fabric, model, recipe, data, run, teacher).fit(show, checkpoint_seconds, bool(start)).history
        if not fabric.is_global_zero:
            return None
        if not run.onnx.exists():
            progress.reset(task, total=None, description="Calibrating and exporting")
            kept = load_model(run.weights).to(fabric.device)
            kept.info = calibrated(fabric, kept, data.validation, recipe.batch // fabric.world_size)
            save_weights(run.weights, kept.network, kept.info)
            export(kept, run.onnx, [sample.image for sample in (held or samples)[:_PARITY_FRAMES]])
    return Trained(history, kept_row(history, recipe.validation.keep))


def _prepare(
    recipe: Recipe, samples: Sequence[Sample], out: Path, stack: ExitStack, advance: Callable[[], None]
) -> tuple[TrainingData, list[Sample]]:
    """Frame every sample once, and hold some out."""
    out.mkdir(parents=True, exist_ok=True)
    size, crop = round(recipe.size * _CACHE_SCALE), recipe.crop_to_view
    frames = stack.enter_context(closing(FrameStore(samples, size, crop, out, advance)))
    chosen = choose_validation(samples, frames.fingerprints, recipe.validation.share, recipe.validation.whole)
    held = [samples[index] for index in sorted(chosen)]
    validation = stack.enter_context(closing(FrameStore(held, recipe.size, crop, out)))
    indices = [index for index in range(len(samples)) if index not in chosen]
    weights = frame_weights([samples[index] for index in indices], frames.areas[indices], recipe.sampling)
    return TrainingData(frames, indices, weights, validation), held


def _info(recipe: Recipe, counts: Counter[str], start: Model | None, teacher: Model | None) -> ModelInfo:
    """A model inherits the training data and terms of its start and its teacher."""
    terms = recipe.terms
    for parent in filter(None, (teacher, start)):
        terms = parent.info.terms if terms in parent.info.terms else f"{parent.info.terms} {terms}"
        counts = Counter(parent.info.training_data) | counts  # a dataset seen again counts once
    if start:
        return replace(start.info, crop_to_view=recipe.crop_to_view, training_data=dict(counts), terms=terms)
    return ModelInfo(recipe.network.model_dump(mode="json"), recipe.size, recipe.crop_to_view, dict(counts), terms)


def _identity(model: Model) -> str:
    """A shipped model goes by its name, so that a run can resume under a release with other weights."""
    if model.shipped_as:
        return model.shipped_as
    digest = hashlib.sha256()
    for weight in model.parameters():
        digest.update(weight.detach().numpy().tobytes())
    return digest.hexdigest()
