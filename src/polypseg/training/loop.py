"""The training loop."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from lightning.fabric import Fabric
from torch.utils.tensorboard import SummaryWriter

from polypseg.errors import PolypsegError
from polypseg.files import write_whole
from polypseg.networks.model import Model
from polypseg.training.augmentation import augment
from polypseg.training.distillation import distillation_loss
from polypseg.training.frames import FrameStore
from polypseg.training.losses import presence_loss, segmentation_loss
from polypseg.training.optimizer import build_optimizer, rate_factor
from polypseg.training.recipe import Recipe
from polypseg.training.run_folder import RunFolder
from polypseg.training.sampling import Sampler
from polypseg.training.storage import HistoryRow, RunState, load_checkpoint, save_checkpoint, save_weights
from polypseg.training.validation import validate


@dataclass(frozen=True)
class TrainingData:
    """`indices` are the frames of `frames` to train on, and `weights` how often to draw each."""

    frames: FrameStore
    indices: list[int]
    weights: np.ndarray
    validation: FrameStore


def kept_row(history: list[HistoryRow], keep: str) -> HistoryRow:
    """The validation whose weights the run keeps: the last, or the latest of those with the best Dice."""
    return history[-1] if keep == "last" else max(reversed(history), key=lambda row: row["dice"] or 0)


class Trainer:
    """Trains `model` until the recipe's epochs or minutes run out, going on from the run's checkpoint."""

    def __init__(
        self, fabric: Fabric, model: Model, recipe: Recipe, data: TrainingData, run: RunFolder, teacher: Model | None
    ) -> None:
        self.teacher = teacher.to(fabric.device) if teacher else None
        self.fabric, self.model, self.recipe, self.data, self.run = fabric, model, recipe, data, run
        model.to(fabric.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.optimizer = build_optimizer(model.network, recipe.optimizer)
        self.state = RunState()
        if run.checkpoint.exists():
            self.state = load_checkpoint(run.checkpoint, model.network, self.optimizer)
        self.network = fabric.setup_module(model.network, move_to_device=False)
        self.sampler = Sampler(data.weights, recipe.batch, recipe.seed)
        self.steps = math.ceil(recipe.epochs * len(data.indices) / recipe.batch)

    def fit(self, show: Callable[[RunState], None], checkpoint_seconds: float, score_start: bool) -> RunState:
        """`show` is called after every step. `score_start` validates the starting weights as well."""
        state, times = self.state, self.recipe.validation.times
        if score_start and not state.history:
            self._validate()
        began = time.monotonic() - state.seconds
        saved = state.seconds
        while state.progress < 1:
            state.loss_sum += self._step()
            state.step += 1
            before = state.progress
            state.seconds = self.fabric.broadcast(time.monotonic() - began)
            # Whichever limit is nearer drives the schedule, so a run cut short by the clock still anneals.
            by_clock = state.seconds / (60 * self.recipe.minutes) if self.recipe.minutes else 0.0
            state.progress = min(1.0, max(before, state.step / self.steps, by_clock))
            due = int(state.progress * times) > int(before * times)
            if due:
                self._validate()
            if due or state.seconds - saved >= checkpoint_seconds:
                saved = state.seconds
                if self.fabric.is_global_zero:
                    save_checkpoint(self.run.checkpoint, self.model.network, self.optimizer, state)
            show(state)
        return state

    def _step(self) -> float:
        recipe, fabric, state = self.recipe, self.fabric, self.state
        # Seeding every step afresh leaves no random state for a checkpoint to hold.
        seed = np.random.SeedSequence([recipe.seed, state.step, fabric.global_rank]).generate_state(1)[0]
        torch.manual_seed(int(seed))
        mine = self.sampler.batch(state.step)[fabric.global_rank :: fabric.world_size]
        records = self.data.frames.read(self.data.indices[index] for index in mine).to(fabric.device)
        images, masks = augment(records, recipe.size_at(state.progress), recipe.augmentation)

        maps = self.network(self.model.normalise(images).contiguous(memory_format=torch.channels_last))
        loss = segmentation_loss(maps, masks, recipe.loss)
        if recipe.presence_loss:
            loss = loss + recipe.presence_loss * presence_loss(maps[-1], masks)
        if self.teacher:
            with fabric.autocast():
                loss = loss + recipe.teacher_loss * distillation_loss(maps[-1], self.teacher, images)
        self.optimizer.zero_grad()
        fabric.backward(loss)
        value = loss.item()
        if not math.isfinite(value):
            raise PolypsegError(f"Training diverged at step {state.step}. Try a lower optimizer.rate.")

        if recipe.optimizer.clip:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), recipe.optimizer.clip)
        factor = rate_factor(state.progress, recipe.optimizer)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_rate"] * factor
        self.optimizer.step()
        return value

    def _validate(self) -> None:
        """Add a row to the history, and save the weights if they are the ones to keep."""
        state, batch = self.state, self.recipe.batch
        scores = validate(self.fabric, self.model, self.data.validation, max(1, batch // self.fabric.world_size))
        steps = state.step - (state.history[-1]["step"] or 0 if state.history else 0)
        row = {"step": state.step, "images": state.step * batch, "seconds": round(state.seconds, 1)}
        state.history.append({**row, "loss": state.loss_sum / steps if steps else None, **scores})
        state.loss_sum = 0.0
        if not self.fabric.is_global_zero:
            return
        if kept_row(state.history, self.recipe.validation.keep) is state.history[-1]:
            save_weights(self.run.weights, self.model.network, self.model.info)
        write_whole(self.run.history, json.dumps(state.history, indent=1))
        with SummaryWriter(self.run.path / "tensorboard") as board:
            for name in ("loss", *scores):
                if (value := state.history[-1][name]) is not None:
                    board.add_scalar(name, value, state.step * batch)
