from types import SimpleNamespace

import numpy as np
import pytest
import torch

from polypseg.inference.regions import sigmoid
from polypseg.model_info import ModelInfo
from polypseg.training.calibration import calibrated, fit
from polypseg.training.hardware import start_fabric


def test_the_fit_recovers_known_odds():
    random = np.random.default_rng(0)
    peaks = random.uniform(0, 9, 20_000)
    assert fit(peaks, random.random(20_000) < sigmoid(0.8 * peaks - 2)) == pytest.approx([-2, 0.8], abs=0.1)


def test_classes_that_do_not_overlap_give_finite_weights():
    peaks = np.arange(20.0)
    offset, slope = fit(peaks, peaks >= 10)
    assert 0 < slope < 5 and np.array_equal(offset + slope * peaks > 0, peaks >= 10)


class RedAsLogit:
    info = ModelInfo({}, 32, False, {}, "", calibration=(9.0, 0.0))

    def __call__(self, frames):
        return frames[:, None, ..., 0] / 25 - 2


def held_out(right):
    """Each frame has one square: bright in the first half of them, and faint in the second."""
    records = torch.zeros(len(right), 32, 32, 4, dtype=torch.uint8)
    records[:, 4:12, 4:12, 0] = 100
    records[: len(right) // 2, 4:12, 4:12, 0] = 200
    records[torch.tensor(right), 4:12, 4:12, 3] = 255
    return SimpleNamespace(size=32, areas=np.array(right, float), read=lambda indices: records[list(indices)])


def test_scores_become_the_share_of_such_outlines_that_were_right():
    frames = held_out([True] * 18 + [False] * 2 + [True] * 6 + [False] * 14)
    offset, slope = calibrated(start_fabric("cpu", "float32"), RedAsLogit(), frames, 8).calibration
    assert sigmoid(offset + slope * np.array([6, 2])) == pytest.approx([0.9, 0.3], abs=0.01)


def test_too_few_polyp_free_frames_leave_the_calibration_as_it_was():
    frames = held_out([True] * 31 + [False] * 9)
    assert calibrated(start_fabric("cpu", "float32"), RedAsLogit(), frames, 8) == RedAsLogit.info
