"""The training loop."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from lightning.fabric import Fabric
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from polypseg.errors import PolypsegError
from polypseg.files import write_whole
from polypseg.networks.model import Model
from polypseg.networks.own import OwnNetwork
from polypseg.training.averaging import RunningAverage
from polypseg.training.batches import Batches
from polypseg.training.calibration import calibrate, turns_to_calibrate
from polypseg.training.distillation import anchor_loss, distillation_loss
from polypseg.training.frame_store import FrameStore
from polypseg.training.hardware import suit_to_cpu
from polypseg.training.history import HistoryRow
from polypseg.training.losses import miss_loss, presence_loss, segmentation_loss, stray_loss
from polypseg.training.optimizer import build_optimizer, rate_factor
from polypseg.training.replay import Pass, ReplayedPass
from polypseg.training.run_folder import RunFolder, RunRecord
from polypseg.training.storage import (
    Checkpoint,
    RunState,
    load_checkpoint,
    optimizer_tensors,
    restore_optimizer,
    save_checkpoint,
    save_weights,
)
from polypseg.training.validation import frame_outcomes, summarise


@dataclass(frozen=True)
class TrainingData:
    training: FrameStore
    validation: FrameStore


@dataclass(frozen=True)
class Guides:
    """The models whose maps the loss takes in, if any. `anchor` is a copy of the starting model."""

    teacher: Model | None
    anchor: Model | None


class Trainer:
    """Trains `model` until the recipe's epochs or minutes run out, going on from the run's checkpoint."""

    def __init__(
        self, fabric: Fabric, model: Model, record: RunRecord, data: TrainingData, run: RunFolder, guides: Guides
    ) -> None:
        recipe = record.recipe
        self.fabric, self.model, self.recipe, self.data, self.run = fabric, model, recipe, data, run
        self.teacher, self.anchor = (each and each.to(fabric.device) for each in (guides.teacher, guides.anchor))
        model.to(fabric.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = RunningAverage(model, recipe.optimizer.averaging) if recipe.optimizer.averaging else None
        if fabric.device.type == "cpu":
            suit_to_cpu(model.network)
        self.optimizer = build_optimizer(model.network, recipe.optimizer)
        self.batches = Batches(fabric, data.training, recipe)
        self.steps = math.inf if record.clock_alone else math.ceil(recipe.epochs * len(data.training) / recipe.batch)
        self.state = RunState()
        if run.checkpoint.exists():
            self._restore(load_checkpoint(run))
        self.network = fabric.setup_module(model.network, move_to_device=False)
        # A user's own network may branch on its data, which a recording would miss.
        replay = fabric.device.type == "cuda" and fabric.world_size == 1 and not isinstance(model.network, OwnNetwork)
        self.backpropagate: Pass = ReplayedPass(self._backpropagate, model) if replay else self._backpropagate

    def fit(self, show: Callable[[RunState], None], checkpoint_seconds: float, score_start: bool) -> RunState:
        """`show` is called after every step. `score_start` validates the starting weights as well."""
        state, times = self.state, self.recipe.validation.times
        if score_start and not state.history:
            self._validate()
        state.progress = self._progress()
        if state.progress < 1 and self.fabric.is_global_zero:
            self.run.onnx.unlink(missing_ok=True)  # it marks a finished run
        began = time.monotonic() - state.seconds
        saved = state.seconds
        while state.progress < 1:
            self._step()
            state.step += 1
            state.seconds = self.fabric.broadcast(time.monotonic() - began)
            before, state.progress = state.progress, self._progress()
            due = int(state.progress * times) > int(before * times)
            if due:
                self._validate()
            if due or state.seconds - saved >= checkpoint_seconds:
                saved = state.seconds
                self._save()
            show(state)
        if not state.history or state.history[-1].step != state.step:  # resumed with a budget that was already spent
            self._validate()
            self._save()
        return state

    def close(self) -> None:
        self.batches.close()

    def _progress(self) -> float:
        """Whichever limit is nearer drives the schedule, so a run cut short by the clock still anneals."""
        by_clock = self.state.seconds / (60 * self.recipe.minutes) if self.recipe.minutes else 0.0
        return min(1.0, max(self.state.step / self.steps, by_clock))

    def _step(self) -> None:
        recipe, state = self.recipe, self.state
        batch = self.batches.make(state.step, recipe.size_at(state.progress))
        loss, gradient, logits = self.backpropagate(batch.images, batch.masks)
        # Checked before the update, so that no checkpoint ever holds a NaN.
        if not (loss + gradient).isfinite():
            raise PolypsegError(f"Training diverged at step {state.step}. Try a lower optimizer.rate.")
        self.batches.note(batch, logits)
        state.loss_sum += loss.item()

        factor = rate_factor(state.progress, recipe.optimizer)
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_rate"] * factor
        self.optimizer.step()
        if self.average:
            self.average.update(self.model, state.step)

    def _backpropagate(self, images: Tensor, masks: Tensor) -> tuple[Tensor, ...]:
        """Sets the gradients. Returns the loss, the gradients' norm and the final logits."""
        self.optimizer.zero_grad()
        maps = self.network(self.model.normalise(images).contiguous(memory_format=torch.channels_last))
        loss = self._loss(maps, images, masks)
        self.fabric.backward(loss)
        gradient = torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.optimizer.clip or math.inf)
        return loss.detach(), gradient, maps[-1].detach()

    def _loss(self, maps: list[Tensor], images: Tensor, masks: Tensor) -> Tensor:
        recipe, logits = self.recipe, maps[-1]
        loss = segmentation_loss(maps, masks, recipe.loss)
        if recipe.presence_loss:
            loss = loss + recipe.presence_loss * presence_loss(logits, masks)
        if recipe.stray_loss:
            loss = loss + recipe.stray_loss * stray_loss(logits, masks)
        if recipe.miss_loss:
            loss = loss + recipe.miss_loss * miss_loss(logits, masks)
        if self.teacher:
            # A batch is in random order, so its first frames are a fair sample.
            count = math.ceil(recipe.teacher_share * len(images))
            with self.fabric.autocast():
                gap = distillation_loss(logits[:count], self.teacher, images[:count], recipe.size)
                loss = loss + recipe.teacher_loss * gap
        if self.anchor:
            with self.fabric.autocast():
                loss = loss + recipe.anchor_loss * anchor_loss(logits, self.anchor, images, masks)
        return loss

    def _validate(self) -> None:
        """Add a row to the history, fit the calibration, and save the weights if they are the ones to keep."""
        state, recipe, frames = self.state, self.recipe, self.data.validation
        model = (self.average.model if self.average else self.model).eval()
        batch, turns = recipe.batch // self.fabric.world_size, turns_to_calibrate(frames.areas)
        outcomes = [frame_outcomes(self.fabric, model, frames, batch, turn) for turn in range(max(1, turns))]
        self.model.train()
        # The starting weights keep the calibration that they came with.
        if turns and state.step:
            state.calibration = calibrate([outcome for turn in outcomes for outcome in turn]) or state.calibration

        steps = state.step - (state.history[-1].step if state.history else 0)
        loss = state.loss_sum / steps if steps else None
        scores = summarise(outcomes[0], recipe.validation.hit_rate)
        row = HistoryRow(state.step, state.step * recipe.batch, round(state.seconds, 1), loss, **scores)
        state.history.append(row)
        state.loss_sum = 0.0
        if recipe.validation.keep == "last" or row.merit >= state.history[state.kept].merit:
            state.kept = len(state.history) - 1
            if self.fabric.is_global_zero:
                save_weights(self.run.weights, model.network, state.calibrated(model.info))
        if self.fabric.is_global_zero:
            write_whole(self.run.history, json.dumps([asdict(each) for each in state.history], indent=1))
            with SummaryWriter(self.run.path / "tensorboard") as board:
                for name, value in row.headline.items():
                    board.add_scalar(name, value, row.images)

    def _save(self) -> None:
        parts = {
            "network": self.model.network.state_dict(),
            "optimizer": optimizer_tensors(self.optimizer),
            "sampler": self.batches.state(),
        }
        if self.average:
            parts["average"] = self.average.model.network.state_dict()
        if self.fabric.is_global_zero:
            save_checkpoint(self.run, Checkpoint(self.state, self.model.info, parts))

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.state = checkpoint.state
        self.model.info = checkpoint.info or self.model.info
        self.model.network.load_state_dict(checkpoint.parts["network"])
        restore_optimizer(self.optimizer, checkpoint.parts["optimizer"])
        if "sampler" in checkpoint.parts:  # format 1 has none
            self.batches.restore(checkpoint.parts["sampler"], self.state.step)
        if self.average:
            self.average.model.info = self.model.info
            self.average.model.network.load_state_dict(checkpoint.parts["average"])
