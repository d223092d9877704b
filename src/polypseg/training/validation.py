"""Scoring a model on the held-out frames while it trains."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from lightning.fabric import Fabric

from polypseg.inference.result import Result
from polypseg.inference.rule import Rule
from polypseg.media.framing import Box
from polypseg.networks.model import Model
from polypseg.training.frames import FrameStore


def predictions(
    fabric: Fabric, model: Model, frames: FrameStore, indices: Sequence[int], batch: int, turns: int = 0
) -> Iterator[tuple[Result, np.ndarray]]:
    """What `predict` would make of each frame, and its truth, at the network's size, after some quarter `turns`."""
    whole, rule = Box(0, 0, frames.size, frames.size), Rule.of(model.info)
    for start in range(0, len(indices), batch):
        records = frames.read(indices[start : start + batch]).rot90(turns, (1, 2)).contiguous()
        with torch.no_grad(), fabric.autocast():
            logits = model(records[..., :3].to(fabric.device)).float().cpu().numpy()
        for record, (plane,) in zip(records.numpy(), logits, strict=True):
            yield Result(record, whole, plane, rule), record[..., 3] > 127


def validate(fabric: Fabric, model: Model, frames: FrameStore, batch: int) -> dict[str, float | None]:
    """Dice over the frames with a polyp, and the share of the others with any outline; None without such frames."""
    model.eval()
    counts = torch.zeros(len(frames.areas), 3, device=fabric.device)
    mine = range(fabric.global_rank, len(counts), fabric.world_size)
    for index, (result, truth) in zip(mine, predictions(fabric, model, frames, mine, batch), strict=True):
        counts[index] = torch.tensor([np.count_nonzero(mask) for mask in (result.mask & truth, result.mask, truth)])
    model.train()

    total = fabric.all_reduce(counts, reduce_op="sum")
    assert isinstance(total, torch.Tensor)
    overlap, outlined, labelled = total.cpu().numpy().T
    has_polyp = frames.areas > 0
    dice = 2 * overlap / np.maximum(outlined + labelled, 1)
    return {"dice": _mean(dice[has_polyp]), "false_alarms": _mean(outlined[~has_polyp] > 0)}


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None
