"""Weights and checkpoints as safetensors files, written atomically."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn

from polypseg.errors import UsageError
from polypseg.files import write_whole
from polypseg.model_info import METADATA_KEY, ModelInfo
from polypseg.networks.loading import read_safetensors

CHECKPOINT_VERSION = 1

HistoryRow = dict[str, float | None]


@dataclass
class RunState:
    """How far a run has come. `history` has one row per validation."""

    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    loss_sum: float = 0.0
    history: list[HistoryRow] = field(default_factory=list)


def save_weights(path: Path, network: nn.Module, info: ModelInfo) -> None:
    _write(path, network.state_dict(), info.to_json())


def save_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, state: RunState) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in moments.items()}
    _write(path, tensors, json.dumps({"format": CHECKPOINT_VERSION, **asdict(state)}))


def load_checkpoint(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> RunState:
    """Restore `network` and `optimizer` in place."""
    tensors, metadata = read_safetensors(path)
    fields = json.loads(metadata or "{}")
    if fields.pop("format", None) != CHECKPOINT_VERSION:
        raise UsageError(f"{path} is not a checkpoint of this polypseg or an earlier one.")
    weights, stored = {}, optimizer.state_dict()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, tensor in tensors.items():
        kind, *index, name = key.split("/")
        if kind == "network":
            weights[name] = tensor
            continue
        # The fused optimiser assumes that moments are laid out in memory like their parameter.
        parameter = parameters[int(index[0])]
        moment = torch.empty_like(parameter).copy_(tensor) if name != "step" else tensor
        stored["state"].setdefault(int(index[0]), {})[name] = moment
    network.load_state_dict(weights)
    optimizer.load_state_dict(stored)
    return RunState(**fields)


def _write(path: Path, tensors: dict[str, Tensor], metadata: str) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_whole(path, save(plain, {METADATA_KEY: metadata}), durable=True)
