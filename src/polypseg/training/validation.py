"""Scoring a model on the held-out frames while it trains."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric

from polypseg.datasets.polyp_sizes import SIZE_CLASSES
from polypseg.evaluation.operating import critical_region, on_polyp
from polypseg.evaluation.protocols import detection
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.inference.result import Result
from polypseg.media.framing import Box
from polypseg.networks.model import Model
from polypseg.parallel import map_ahead
from polypseg.training.frame_store import FrameStore


@dataclass(frozen=True)
class FrameOutcome:
    """What a model made of one frame. `size` is that of its largest polyp, and None if it has none.

    `fired` means a hit in a frame with a polyp, and any outline in one without. `critical_peak` is the highest cut
    on the regions' peak logits at which it would still fire. `regions` holds each one's peak, and whether it lies
    on a polyp.
    """

    source: str
    size: str | None
    dice: float
    fired: bool
    critical_peak: float
    regions: list[tuple[float, bool]]


def frame_outcomes(fabric: Fabric, model: Model, frames: FrameStore, batch: int, turns: int = 0) -> list[FrameOutcome]:
    """Every frame's outcome at the network's size, after some quarter `turns`. The processes share the work."""
    whole, settings = Box(0, 0, frames.size, frames.size), OutlineSettings.of(model.info)
    mine = range(fabric.global_rank, len(frames), fabric.world_size)

    def predictions() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for start in range(0, len(mine), batch):
            indices = mine[start : start + batch]
            records = np.ascontiguousarray(np.rot90(frames.read(indices), turns, (1, 2)))
            with torch.no_grad(), fabric.autocast():
                logits = model(torch.from_numpy(records).to(fabric.device)[..., :3]).float().cpu().numpy()
            yield from zip(indices, records, logits[:, 0], strict=True)

    def outcome(prediction: tuple[int, np.ndarray, np.ndarray]) -> FrameOutcome:
        index, record, logits = prediction
        result = Result.from_logits(record, whole, logits, settings)
        return _outcome(frames.samples[index].dataset, result, record[..., 3] > 127)

    outcomes = list(map_ahead(outcome, predictions()))
    return [each for rank in range(fabric.world_size) for each in fabric.broadcast(outcomes, rank)]


def _outcome(source: str, result: Result, truth: np.ndarray) -> FrameOutcome:
    verdict = detection(result.mask, truth)
    sizes = [polyp["size"] for polyp in verdict["polyps"]]
    critical = critical_region(sorted(result.regions, key=lambda region: -region.peak), truth)
    return FrameOutcome(
        source,
        size=max(sizes, key=SIZE_CLASSES.__getitem__, default=None),
        dice=float(2 * np.sum(result.mask & truth) / max(1, result.mask.sum() + truth.sum())),
        fired=verdict["hit"] if sizes else verdict["false_alarm"],
        critical_peak=critical.peak if critical else -np.inf,
        regions=[(region.peak, on_polyp(region, truth)) for region in result.regions],
    )


def summarise(outcomes: list[FrameOutcome], hit_rate: float) -> dict[str, Any]:
    """The scores of a `HistoryRow`."""
    polyps = sorted((each for each in outcomes if each.size), key=lambda each: SIZE_CLASSES[str(each.size)])
    clean = [each for each in outcomes if not each.size]
    # Where the model cannot hit that many, every outline counts.
    cut = np.quantile([each.critical_peak for each in polyps], 1 - hit_rate, method="lower") if polyps else -np.inf
    return {
        "dice": _mean([each.dice for each in polyps]),
        "missed": _mean([not each.fired for each in polyps]),
        "false_alarms": _mean([each.fired for each in clean]),
        "dice_by_size": _means((each.size, each.dice) for each in polyps),
        "missed_by_size": _means((each.size, not each.fired) for each in polyps),
        "dice_by_source": _means((each.source, each.dice) for each in polyps),
        "false_alarms_by_source": _means(
            (each.source, bool(each.regions and each.critical_peak >= cut)) for each in clean
        ),
    }


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def _means(pairs: Iterable[tuple[str | None, float]]) -> dict[str, float]:
    groups = defaultdict(list)
    for name, value in pairs:
        groups[str(name)].append(value)
    return {name: float(np.mean(values)) for name, values in groups.items()}
