from types import SimpleNamespace

import numpy as np
import pytest

from polypseg.model_info import ModelInfo
from polypseg.training.hardware import start_fabric
from polypseg.training.history import HistoryRow
from polypseg.training.validation import frame_outcomes, summarise


class RedAsLogit:
    info = ModelInfo({}, 40, False, {}, "")

    def __call__(self, frames):
        return frames[:, None, ..., 0] / 25 - 2


class Frames(list):
    """Each is (source, the side of its polyp, the logit on it or on a patch of a polyp-free frame)."""

    size = 40

    @property
    def samples(self):
        return [SimpleNamespace(dataset=source) for source, _, _ in self]

    def read(self, indices):
        records = np.zeros((len(self), 40, 40, 4), np.uint8)
        for record, (_, side, logit) in zip(records, self, strict=True):
            record[: side or 5, : side or 5, 0], record[:side, :side, 3] = 25 * (logit + 2), 255
        return records[list(indices)]


def test_figures_come_by_size_and_by_source_at_a_fixed_hit_rate():
    polyps = [("a", 4, -1), ("a", 4, 3), ("a", 20, 5), ("b", 20, 6), ("b", 20, 7)]
    clean = [("stool", 0, 4), ("stool", 0, 2), ("folds", 0, 2), ("folds", 0, -1)]
    outcomes = frame_outcomes(start_fabric("cpu", "float32"), RedAsLogit(), Frames(polyps + clean), 4)
    assert summarise(outcomes, 0.75) == {
        "dice": pytest.approx(0.8),
        "missed": pytest.approx(0.2),
        "false_alarms": 0.75,
        "dice_by_size": {"small": 0.5, "large": 1},
        "missed_by_size": {"small": 0.5, "large": 0},
        "dice_by_source": {"a": pytest.approx(2 / 3), "b": 1},
        "false_alarms_by_source": {"stool": 0.5, "folds": 0},
    }
    assert summarise(outcomes, 1)["false_alarms_by_source"] == {"stool": 1, "folds": 0.5}


def test_a_little_dice_does_not_outweigh_many_false_alarms():
    assert HistoryRow(1, 1, 1, 1, 0.89, 0.05).merit > HistoryRow(1, 1, 1, 1, 0.90, 0.30).merit
