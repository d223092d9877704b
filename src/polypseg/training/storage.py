"""Weights and checkpoints as safetensors files, written atomically."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn

from polypseg.errors import UsageError
from polypseg.files import write_whole
from polypseg.model_info import METADATA_KEY, SHIPPED, ModelInfo
from polypseg.networks.base import NetworkSettings
from polypseg.networks.loading import load_model, model_from, read_safetensors
from polypseg.networks.model import Model
from polypseg.training.history import HistoryRow
from polypseg.training.run_folder import RunFolder

CHECKPOINT_VERSION = 2


@dataclass
class RunState:
    """How far a run has come. `kept` is the row of `history` whose weights the run's model has.

    `calibration` is the latest one fitted, if any.
    """

    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    loss_sum: float = 0.0
    history: list[HistoryRow] = field(default_factory=list)
    kept: int = 0
    calibration: tuple[float, ...] | None = None

    def calibrated(self, info: ModelInfo) -> ModelInfo:
        return replace(info, calibration=self.calibration or info.calibration)


@dataclass(frozen=True)
class Checkpoint:
    """`parts` holds named tensors under "network", "optimizer", "sampler" and, if the run averages, "average"."""

    state: RunState
    info: ModelInfo | None
    parts: dict[str, dict[str, Tensor]]


def save_weights(path: Path, network: nn.Module, info: ModelInfo) -> None:
    _write(path, network.state_dict(), info.to_json())


def save_checkpoint(run: RunFolder, checkpoint: Checkpoint) -> None:
    tensors = {f"{part}/{name}": each for part, named in checkpoint.parts.items() for name, each in named.items()}
    info = checkpoint.info.to_json() if checkpoint.info else None
    fields = {"format": CHECKPOINT_VERSION, "model": info, **asdict(checkpoint.state)}
    _write(run.checkpoint, tensors, json.dumps(fields))


def load_checkpoint(run: RunFolder) -> Checkpoint:
    tensors, metadata = read_safetensors(run.checkpoint)
    fields = json.loads(metadata or "{}")
    version = fields.pop("format", None)
    if version not in range(1, CHECKPOINT_VERSION + 1) or "history" not in fields:
        raise UsageError(f"{run.checkpoint} is not a checkpoint of this polypseg or an earlier one.")
    if version == 1:
        fields |= _lacking_in_format_1(run, fields["history"])
    info = fields.pop("model")
    fields["history"] = [HistoryRow(**row) for row in fields["history"]]
    fields["calibration"] = tuple(fields["calibration"] or ()) or None
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = tensor
    return Checkpoint(RunState(**fields), ModelInfo.from_json(info, run.checkpoint) if info else None, parts)


def _lacking_in_format_1(run: RunFolder, history: list[dict[str, Any]]) -> dict[str, Any]:
    """Format 1 left the model's info to model.safetensors, and chose the best row by Dice alone."""
    record = run.read_record()
    by_dice = record is not None and record.recipe.validation.keep == "best"
    ranks = [((row["dice"] or 0) if by_dice else 0, place) for place, row in enumerate(history)]
    info = read_safetensors(run.weights)[1] if run.weights.exists() else None
    return {"model": info, "kept": max(ranks, default=(0, 0))[1], "calibration": None}


def load_for_export(source: str, named: NetworkSettings | None) -> Model:
    """What `load_model` takes, and also a run's checkpoint, or a run that has nothing else yet."""
    path = Path(source)
    run = RunFolder(path if path.is_dir() else path.parent)
    only_checkpoint = path.is_dir() and source not in SHIPPED and not run.weights.exists()
    if not (run.checkpoint.exists() and (path == run.checkpoint or only_checkpoint)):
        return load_model(source, named)
    checkpoint = load_checkpoint(run)
    if not checkpoint.info:
        raise UsageError(f"{run.checkpoint} does not describe its model yet. Resume the run for a few minutes first.")
    weights = checkpoint.parts.get("average", checkpoint.parts["network"])
    return model_from(weights, checkpoint.state.calibrated(checkpoint.info), run.checkpoint, named)


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = optimizer.state_dict()["state"]
    return {f"{index}/{name}": tensor for index, named in moments.items() for name, tensor in named.items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    stored = optimizer.state_dict()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, tensor in tensors.items():
        index, name = key.split("/")
        # The fused optimiser assumes that moments are laid out in memory like their parameter.
        moment = torch.empty_like(parameters[int(index)]).copy_(tensor) if name != "step" else tensor
        stored["state"].setdefault(int(index), {})[name] = moment
    optimizer.load_state_dict(stored)


def _write(path: Path, tensors: dict[str, Tensor], metadata: str) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, save(plain, {METADATA_KEY: metadata}), durable=True)
