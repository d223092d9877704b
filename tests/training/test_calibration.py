import numpy as np
import pytest

from polypseg.inference.regions import sigmoid
from polypseg.training.calibration import calibrate, fit, turns_to_calibrate
from polypseg.training.validation import FrameOutcome


def test_the_fit_recovers_known_odds():
    random = np.random.default_rng(0)
    peaks = random.uniform(0, 9, 20_000)
    assert fit(peaks, random.random(20_000) < sigmoid(0.8 * peaks - 2)) == pytest.approx([-2, 0.8], abs=0.1)


def test_classes_that_do_not_overlap_give_finite_weights():
    peaks = np.arange(20.0)
    offset, slope = fit(peaks, peaks >= 10)
    assert 0 < slope < 5 and np.array_equal(offset + slope * peaks > 0, peaks >= 10)


def outcomes(peak, right, wrong):
    return [FrameOutcome("a", None, 0, True, peak, [(peak, each)]) for each in [True] * right + [False] * wrong]


def test_scores_become_the_share_of_such_outlines_that_were_right():
    offset, slope = calibrate(outcomes(6.0, 72, 8) + outcomes(2.0, 24, 56))
    assert sigmoid(offset + slope * np.array([6, 2])) == pytest.approx([0.9, 0.3], abs=0.01)
    assert calibrate(outcomes(6.0, 72, 9)) is None


@pytest.mark.parametrize(("with_polyp", "without", "turns"), [(31, 9, 0), (9, 31, 0), (30, 10, 4), (500, 10, 1)])
def test_few_frames_are_seen_several_times_and_too_few_not_at_all(with_polyp, without, turns):
    assert turns_to_calibrate(np.array([0.1] * with_polyp + [0] * without)) == turns
