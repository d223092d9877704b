"""A picture of the same frames under several runs, drawn from the outlines that their scores keep."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from polypseg.datasets.discovery import DataSource, find_datasets
from polypseg.datasets.samples import Sample
from polypseg.errors import UsageError, name_some
from polypseg.evaluation.evaluate import OUTLINE_GRID
from polypseg.evaluation.scores import Scores
from polypseg.inference.drawing import OUTLINE, TRUTH, draw_lines, draw_mask

_TILE, _CAPTION, _GAP = 320, 24, 4
_MOST_CASES = 50


def side_by_side(runs: Mapping[str, Scores], data: DataSource, cases: int | Sequence[str], **labels: Any) -> np.ndarray:
    """RGB. The first column has the label in white; each of the others adds a run's outline in colour."""
    rows = {
        run: {f"{name}/{row['name']}": row for name, each in scores.datasets.items() for row in each.rows}
        for run, scores in runs.items()
    }
    keys = _chosen(list(rows.values())[-1], cases)
    samples = {sample.key: sample for dataset in find_datasets(data, **labels) for sample in dataset.samples}
    if missing := [key for key in keys if key not in samples]:
        raise UsageError(f"The data has no {name_some(missing)}. Give it as it was given to evaluate.")
    if old := [run for run, own in rows.items() if "predicted" not in own[keys[0]]]:
        raise UsageError(f"{name_some(old)} was scored by an earlier release, which kept no outlines. Score it again.")
    return np.vstack([_strip(samples[key], {run: own[key] for run, own in rows.items()}) for key in keys])


def _chosen(rows: dict[str, dict[str, Any]], cases: int | Sequence[str]) -> list[str]:
    names = [cases] if isinstance(cases, str) else cases
    if not 0 < (names if isinstance(names, int) else len(names)) <= _MOST_CASES:
        raise UsageError(f"A picture shows from 1 to {_MOST_CASES} cases.")
    if isinstance(names, int):
        return sorted(rows, key=lambda key: rows[key].get("dice", 1 - rows[key]["outlined"]))[:names]
    keys = []
    for name in names:
        matches = [key for key in rows if f"/{key}".endswith(f"/{name}")]
        if len(matches) != 1:
            raise UsageError(f"{name} names {name_some(matches) or 'no scored frame'}. Give one, as DATASET/FILE.")
        keys += matches
    return keys


def _strip(sample: Sample, rows: Mapping[str, dict[str, Any]]) -> np.ndarray:
    image, truth = sample.load()
    labelled = cv2.resize(image, (_TILE, _TILE), interpolation=cv2.INTER_AREA)
    draw_mask(labelled, cv2.resize(truth.view(np.uint8), (_TILE, _TILE), interpolation=cv2.INTER_NEAREST_EXACT), TRUTH)
    tiles = [_captioned(labelled, sample.key[-36:])]
    for run, row in rows.items():
        lines = [np.reshape(points, (-1, 2)) * _TILE // OUTLINE_GRID for points in row["predicted"]]
        tile = labelled.copy()
        draw_lines(tile, [line.astype(np.int32) for line in lines], OUTLINE)
        tiles.append(_captioned(tile, f"{run[:24]}: Dice {row['dice']:.2f}" if "dice" in row else run))
    return np.hstack(tiles)


def _captioned(tile: np.ndarray, text: str) -> np.ndarray:
    framed = Image.new("RGB", (_TILE + _GAP, _TILE + _CAPTION), "white")
    framed.paste(Image.fromarray(tile), (0, _CAPTION))
    ImageDraw.Draw(framed).text((2, 4), text.encode(errors="replace").decode(), "black", ImageFont.load_default(15))
    return np.asarray(framed)
