"""A whole training run: from a recipe and samples to a run folder with a model."""

import copy
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from rich.progress import Progress

from polypseg.datasets.check import Check, assess
from polypseg.datasets.discovery import require_no_problems
from polypseg.datasets.inspection import InspectedFrame, inspect, leaks_among
from polypseg.datasets.samples import Sample
from polypseg.datasets.seen_frames import stored_text
from polypseg.datasets.splits import choose_validation
from polypseg.errors import UsageError
from polypseg.files import write_whole
from polypseg.model_info import ModelInfo
from polypseg.networks.base import Network
from polypseg.networks.loading import load_model
from polypseg.networks.model import Model
from polypseg.networks.registry import build, require_named
from polypseg.reports.pages import page
from polypseg.tables import Cell, render
from polypseg.training.export import export
from polypseg.training.frame_store import FrameStore
from polypseg.training.hardware import start_fabric
from polypseg.training.history import HistoryRow
from polypseg.training.loop import Guides, Trainer, TrainingData
from polypseg.training.recipe import (
    Changes,
    Recipe,
    RecipeSource,
    changed_recipe,
    is_built_in,
    load_recipe,
    own_network,
)
from polypseg.training.run_folder import RunFolder, RunRecord
from polypseg.training.storage import RunState

# Frames are cached a little larger than the input, so that zooming in finds real detail.
_CACHE_SCALE = 1.25
_PARITY_FRAMES = 4
_CURVES = {
    "loss": "Training loss",
    "dice": "Validation Dice",
    "missed": "Validation polyps missed",
    "false_alarms": "Validation false alarms",
}


@dataclass(frozen=True)
class Trained:
    """A row per validation, and the one whose weights were kept. It serves as a `model`, like its folder."""

    folder: Path
    history: list[HistoryRow]
    kept: HistoryRow

    def __fspath__(self) -> str:
        return str(self.folder)

    def rows(self) -> list[dict[str, float]]:
        """One plain row per validation."""
        return [{"images": row.images, "seconds": row.seconds, **row.headline} for row in self.history]

    def __repr__(self) -> str:
        first, kept, last = self.history[0], self.kept, self.history[-1]
        lines = [f"Trained on {last.images:,} images in {last.seconds / 60:.1f} minutes."]
        if kept.dice is not None or kept.false_alarms is not None:
            rows: list[list[Cell]] = [["Validation", "Dice", "Missed", "False alarms"]]
            if first.step == 0:
                rows.append(["Before", first.dice, first.missed, first.false_alarms])
            lines.append(render([*rows, ["After", kept.dice, kept.missed, kept.false_alarms]]))
            if kept.false_alarms is None:
                lines.append("No validation frame is polyp-free, so false alarms are unmeasured. See --polyp-free.")
        if kept.step == 0:
            lines.append("Training did not beat the starting weights on validation, so they are kept.")
        return "\n".join([*lines, f"Curves: {self.folder / 'curves.html'}"])


def train(
    recipe: Recipe,
    samples: Sequence[Sample],
    out: Path,
    *,
    built_in: str = "",
    start: Model | None = None,
    resume: bool = False,
    device: str = "auto",
    checkpoint_seconds: float = 120,
    progress: Progress | None = None,
    on_check: Callable[[Check], None] = lambda _: None,
    on_validation: Callable[[HistoryRow], None] = lambda _: None,
) -> Trained | None:
    """Train into `out`, from `start` if given. Returns None in all but the first of several processes.

    `built_in` is the recipe's name, if it came with polypseg.
    """
    run, progress = RunFolder(out), progress or Progress(disable=True)
    everything, samples = samples, [sample for sample in samples if sample.split != "test"]
    if not samples:
        raise UsageError("Every frame is marked as test, by its folder's name or in a list, so none is trained on.")
    run.require_usable(resume)
    if recipe.anchor_loss and not start:
        raise UsageError("anchor_loss holds a model to the one that it starts from. Pass --from MODEL.")
    anchor = copy.deepcopy(start).eval() if start and recipe.anchor_loss else None
    teacher = _teacher(recipe)
    record = RunRecord(recipe, [sample.key for sample in samples], _identity(start), _identity(teacher), built_in)
    run.continued(record)  # refuses before the slow steps
    fabric = start_fabric(device, recipe.precision)
    if recipe.batch % fabric.world_size:
        raise UsageError(f"A batch of {recipe.batch} cannot be shared evenly by {fabric.world_size} processes.")
    network = _network(recipe, start, run)

    with ExitStack() as stack:
        task = progress.add_task("Checking frames", total=len(samples))
        stack.callback(progress.remove_task, task)
        cache = stack.enter_context(closing(FrameStore(samples, round(recipe.size * _CACHE_SCALE), recipe, out)))
        frames, problems = inspect(samples, lambda: progress.advance(task), cache.put)
        if not run.record.exists():  # a run that has begun keeps its split
            problems += leaks_among(everything, frames)
        report = assess(frames, problems)
        if fabric.is_global_zero:
            on_check(report)
        require_no_problems(report.problems)

        record = run.continued(
            replace(record, labels=hashlib.sha256(b"".join(f.mask_digest for f in frames)).hexdigest())
        )
        if not run.record.exists():
            fingerprints, rule = [each.fingerprint for each in frames], recipe.validation
            with_polyp = {index for index, each in enumerate(frames) if each.polyps}
            chosen = choose_validation(samples, fingerprints, rule.share, rule.whole, with_polyp)
            record = replace(record, validation=[samples[index].key for index in sorted(chosen)])
        fabric.barrier()  # every process has seen the folder before the first writes to it
        if fabric.is_global_zero:
            run.write_record(record)

        names = set(record.validation)
        held = [sample for sample in samples if sample.key in names]
        # These are framed again, exactly as `predict` would frame them.
        validation = stack.enter_context(closing(FrameStore(held, recipe.size, recipe, out)))
        validation.fill()
        cache.leave_out(names)
        data = TrainingData(cache, validation)

        def show(state: RunState) -> None:
            if fabric.is_global_zero and state.history and state.history[-1].step == state.step:
                on_validation(state.history[-1])
            scores = [row.dice for row in state.history if row.dice is not None]
            note = f"{state.step * recipe.batch:,} images" + (f", Dice {scores[-1]:.3f}" if scores else "")
            progress.update(task, completed=state.progress, description=f"Training: {note}")

        progress.reset(task, total=1, description="Training")
        trained_on = [each for each in frames if each.sample.key not in names]
        model = Model(network, _info(recipe, trained_on, start, teacher))
        trainer = stack.enter_context(closing(Trainer(fabric, model, record, data, run, Guides(teacher, anchor))))
        state = trainer.fit(show, checkpoint_seconds, bool(start))
        if not fabric.is_global_zero:
            return None
        _write_curves(run, state.history)
        if not run.onnx.exists():
            progress.reset(task, total=None, description="Exporting")
            parity = [sample.image for sample in (held or samples)[:_PARITY_FRAMES]]
            export(load_model(run.weights, recipe.network), run.onnx, parity)
    return Trained(out, state.history, state.history[state.kept])


def recipe_for_run(source: RecipeSource, changes: Changes, start: ModelInfo | None, out: Path) -> Recipe:
    """`load_recipe`, except that a run goes on with the built-in recipe as its own release had it."""
    record = RunFolder(out).read_record()
    if record and is_built_in(source) and record.built_in in (source, None):
        require_named(record.recipe.network, own_network(source, changes), out)
        return changed_recipe(record.recipe.model_dump(mode="json"), source, changes)
    return load_recipe(source, changes, start)


def _teacher(recipe: Recipe) -> Model | None:
    try:
        return load_model(recipe.teacher, recipe.network) if recipe.teacher else None
    except UsageError as error:
        raise UsageError(f"The recipe's teacher has to be trained first. {error}") from None


def _network(recipe: Recipe, start: Model | None, run: RunFolder) -> Network:
    torch.manual_seed(recipe.seed)
    if run.checkpoint.exists():
        return build(recipe.network, recipe.size)  # the checkpoint has its weights
    network = start.network if start else build(recipe.network, recipe.size, recipe.backbone_weights)
    for size in (recipe.size, *(size for _, size in recipe.early_sizes)):
        if size % network.granule:
            raise UsageError(f"This network takes sizes that are multiples of {network.granule}, not {size}.")
    return network


def _info(recipe: Recipe, frames: list[InspectedFrame], start: Model | None, teacher: Model | None) -> ModelInfo:
    """A model inherits the training data and terms of its start and its teacher."""
    terms, counts = recipe.terms, Counter(each.sample.dataset for each in frames)
    parents = [parent.info for parent in (teacher, start) if parent]
    for parent in parents:
        terms = parent.terms if terms in parent.terms else f"{parent.terms} {terms}"
        counts = Counter(parent.training_data) | counts  # a dataset seen again counts once
    seen = stored_text((each.fingerprint for each in frames), (parent.seen_frames for parent in parents))
    info = start.info if start else ModelInfo(recipe.network.model_dump(mode="json"), recipe.size, True, {}, "")
    return replace(info, crop_to_view=recipe.crop_to_view, training_data=dict(counts), terms=terms, seen_frames=seen)


def _identity(model: Model | None) -> str | None:
    """A shipped model goes by its name, so that a run can resume under a release with other weights."""
    if not model:
        return None
    if model.shipped_as:
        return model.shipped_as
    digest = hashlib.sha256()
    for weight in model.parameters():
        digest.update(weight.detach().numpy().tobytes())
    return digest.hexdigest()


def _write_curves(run: RunFolder, history: list[HistoryRow]) -> None:
    curves = {
        title: [(row.images, row.headline[name]) for row in history if name in row.headline]
        for name, title in _CURVES.items()
    }
    drawn = {title: points for title, points in curves.items() if points}
    write_whole(run.path / "curves.html", page("curves.html", name=run.path.name, curves=drawn))
