import math
import warnings

import cv2
import numpy as np
import py_sod_metrics as oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from polypseg.evaluation.boundary_metrics import boundary_scores
from polypseg.evaluation.distances import distances_to
from polypseg.evaluation.protocols import Prediction, dcrnet, pranet, standard

HANDLERS = {
    "dice": oracle.DICEHandler,
    "iou": oracle.IOUHandler,
    "sensitivity": oracle.SensitivityHandler,
    "precision": oracle.PrecisionHandler,
    "specificity": oracle.SpecificityHandler,
}


@st.composite
def cases(draw):
    """An 8-bit map and its truth: blobs, specks, flat maps, and empty and full masks."""
    size = draw(st.integers(3, 260)), draw(st.integers(3, 60))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))

    def field(cells):
        return cv2.resize(random.normal(size=(cells, cells)), size)

    shape = field(draw(st.sampled_from([3, 6, 40])))
    truth = shape > draw(st.sampled_from([-9, 0, 0.5, 1, 1.5, 9]))
    soft = (shape + field(5)) * draw(st.sampled_from([0, 20, 100, 10**5])) + draw(st.sampled_from([-90, 0, 77, 255]))
    return soft.clip(0, 255).astype(np.uint8), truth


def reference(levels, truth, stretch):
    ratios = oracle.FmeasureV2({name: kind(True, False, with_binary=True) for name, kind in HANDLERS.items()})
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for metric in (ratios, oracle.MAE(), oracle.Smeasure(), oracle.Emeasure(), oracle.WeightedFmeasure()):
            metric.step(*((levels, truth * np.uint8(255)) if stretch else (levels / 255, truth)), normalize=stretch)
            found |= metric.get_results()
    expected = {name: found[name]["dynamic"].mean() if stretch else found[name]["binary"] for name in HANDLERS}
    expected |= {"mae": found["mae"], "s_measure": found["sm"], "weighted_f": found["wfm"]}
    return expected | {"e_mean": found["em"]["curve"].mean()}, found["em"]["curve"][::-1]


@settings(max_examples=300)
@given(cases(), st.booleans())
def test_every_shared_metric_agrees_with_pysodmetrics(case, stretch):
    levels, truth = case
    stretch = stretch or not truth.any()  # the standard protocol scores no metric on a polyp-free frame
    score = (pranet if stretch else standard)(Prediction(levels, levels > 127), truth)
    expected, curve = reference(levels, truth, stretch)
    # The oracle gives NaN for an empty quadrant, and rounding noise decides its score for a flat grey one.
    if np.isnan(expected["s_measure"]) or has_flat_grey_quadrant(levels, truth):
        assert 0 <= score.row["s_measure"] <= 1 + 1e-9
        del expected["s_measure"]
    assert {name: score.row[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert score.e_curve == pytest.approx(curve, abs=1e-4)


def has_flat_grey_quadrant(levels, truth):
    if truth.all() or not truth.any():
        return False
    y, x = np.argwhere(truth).mean(axis=0).round().astype(int) + 1
    parts = (part for half in np.split(levels, [y]) for part in np.split(half, [x], axis=1))
    return any(part.size and 0 < part.min() == part.max() < 255 for part in parts)


def square(x, side=40, shape=(300, 400)):
    mask = np.zeros(shape, bool)
    mask[100 : 100 + side, x : x + side] = True
    return mask


def test_boundaries_match_within_davis_tolerance():
    # The diagonal is 500, so the tolerance is 4 pixels.
    assert boundary_scores(square(104), square(100)) == {"boundary_f": 1, "hd95": 4}
    assert boundary_scores(square(105), square(100))["boundary_f"] < 0.65
    assert boundary_scores(square(0) & False, square(100)) == {"boundary_f": 0, "hd95": 500}


def test_the_frames_edge_is_not_a_boundary():
    left = np.indices((300, 400))[1]
    assert boundary_scores(left < 100, left < 200) == {"boundary_f": 0, "hd95": 100}


@given(cases())
def test_boundary_scores_equal_a_brute_force_search(case):
    masks = case[0][:, :50] > 127, case[1][:, :50].copy()
    edges = []
    for mask in masks:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(mask, (0, 1), "edge"), (2, 2))
        edges.append(np.argwhere(windows.any((2, 3)) & ~windows.all((2, 3))))
    if all(map(len, edges)):
        gaps = [cdist(*edges).min(axis) for axis in (0, 1)]
        first, second = ((gap <= math.ceil(0.008 * math.hypot(*masks[0].shape))).mean() for gap in gaps)
        expected = {
            "boundary_f": 2 * first * second / (first + second or 1),
            "hd95": max(np.percentile(gap, 95) for gap in gaps),
        }
        assert boundary_scores(*masks) == pytest.approx(expected, abs=1e-4)


def test_each_protocol_has_its_own_answer_for_a_clean_frame():
    faint = square(100) * np.float32(0.1)
    case = Prediction(faint, faint > 0.5), square(0) & False
    assert "dice" not in standard(*case).row and not standard(*case).row["false_alarm"]
    assert pranet(*case).row["dice"] == 0 and pranet(*case).row["false_alarm"]
    assert dcrnet(*case).row["dice"] == 1


def test_dcrnet_scores_the_cut_map_at_224():
    truth, soft = square(100, 48, (448, 448)), square(124, 48, (448, 448)) * np.float32(0.6)
    row = dcrnet(Prediction(soft, soft > 0.5), truth).row
    assert (row["dice"], row["mae"], row["hd95"]) == pytest.approx((0.5, 24 * 24 / 224**2, 12))


def test_distances_are_exact_to_the_last_bit():
    corner = np.zeros((60, 70), bool)
    corner[0, 0] = True
    assert (distances_to(corner) == np.hypot(*np.indices(corner.shape)).astype(np.float32)).all()
