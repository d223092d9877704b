"""Scoring a model on the held-out frames while it trains."""

import numpy as np
import torch
from lightning.fabric import Fabric

from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.networks.model import Model
from polypseg.training.frames import FrameStore


@torch.no_grad()
def validate(fabric: Fabric, model: Model, frames: FrameStore, batch: int) -> dict[str, float | None]:
    """Dice over the frames with a polyp, and the share of the others with any outline; None without such frames."""
    model.eval()
    counts = torch.zeros(len(frames.areas), 3, device=fabric.device)
    whole = Box(0, 0, frames.size, frames.size)
    mine = range(fabric.global_rank, len(counts), fabric.world_size)
    for start in range(0, len(mine), batch):
        indices = list(mine[start : start + batch])
        records = frames.read(indices)
        with fabric.autocast():
            logits = model(records[..., :3].to(fabric.device)).float().cpu().numpy()
        for index, record, (plane,) in zip(indices, records.numpy(), logits, strict=True):
            # The same mask as `predict` makes, at the network's size.
            found, truth = Result(record, whole, plane, model.info.threshold).mask, record[..., 3] > 127
            counts[index] = torch.tensor([np.count_nonzero(mask) for mask in (found & truth, found, truth)])
    model.train()

    total = fabric.all_reduce(counts, reduce_op="sum")
    assert isinstance(total, torch.Tensor)
    overlap, outlined, labelled = total.cpu().numpy().T
    has_polyp = frames.areas > 0
    dice = 2 * overlap / np.maximum(outlined + labelled, 1)
    return {"dice": _mean(dice[has_polyp]), "false_alarms": _mean(outlined[~has_polyp] > 0)}


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if values.size else None
