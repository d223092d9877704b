import io

import cv2
import numpy as np
import pytest
from builders import dice, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from polypseg import PolypsegError, Result, Segmenter
from polypseg.inference.outline_settings import OutlineSettings
from polypseg.media.framing import Box
from polypseg.model_info import SHIPPED, locate_model


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 90), st.floats(0.1, 0.9), st.floats(-6, 2))
def test_mask_probability_and_polyps_tell_one_story(seed, width, height, threshold, bias):
    logits = np.random.default_rng(seed).normal(bias, 3, (9, 11)).astype(np.float32)
    view = Box(5, 3, 5 + width, 3 + height)
    result = Result.from_logits(
        np.zeros((height + 6, width + 7, 3), np.uint8), view, logits, OutlineSettings(threshold)
    )
    expected = np.zeros(result.mask.shape)
    expected[view.slices] = 1 / (1 + np.exp(-cv2.resize(logits, (width, height))))
    assert np.allclose(result.probability, expected, atol=1e-4)
    assert np.allclose(result.uncertainty, 2 * np.minimum(expected, 1 - expected), atol=1e-3)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((result.probability > threshold).view(np.uint8))
    assert np.array_equal(result.mask, (labels > 0) & (stats[labels, 4] >= 0.0005 * width * height))

    count, labels, stats, _ = cv2.connectedComponentsWithStats(result.mask.astype(np.uint8))
    assert len(result.polyps) == count - 1
    for polyp in result.polyps:
        label = labels[polyp.outline[0][::-1]]
        assert [*polyp.box[:2], polyp.box.width, polyp.box.height, polyp.area] == stats[label].tolist()
        assert polyp.score == pytest.approx(expected[labels == label].mean(), abs=1e-4)


def test_the_minimum_score_drops_whole_regions_and_moves_no_outline():
    logits = np.full((20, 20), -5, np.float32)
    logits[2:6, 2:6], logits[10:20, 10:20] = 1, 4
    image, view = np.zeros((20, 20, 3), np.uint8), Box(0, 0, 20, 20)
    every, sure = (
        Result.from_logits(image, view, logits, OutlineSettings(0.5, least, (-1.5, 0.5))) for least in (0, 0.5)
    )
    odds = np.exp(0.5), np.exp(-1)
    assert [polyp.score for polyp in every.polyps] == pytest.approx([each / (1 + each) for each in odds], abs=1e-4)
    assert sure.polyps == every.polyps[:1] and np.array_equal(sure.mask, logits == 4)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_models_outline_synthetic_polyps_and_nothing_else(scenes, name):
    segment = Segmenter(name)
    for image, truth in scenes:
        assert dice(segment(image).mask, truth) > 0.85 if truth.any() else not segment(image).polyps
    assert "Non-commercial" in segment.info.terms


def test_shipped_weights_fit_their_budget():
    assert sum(locate_model(name).stat().st_size for name in SHIPPED) <= 32_000_000


def test_every_kind_of_source_gives_one_mask(fast, frame, tmp_path):
    path = save(tmp_path / "a.png", frame)
    for source in (
        path,
        str(path),
        path.read_bytes(),
        Image.open(io.BytesIO(path.read_bytes())),
        np.asfortranarray(frame),
    ):
        assert np.array_equal(fast(source).mask, fast(frame).mask)


def test_the_overlay_leaves_the_polyp_visible(fast, frame):
    before, result = frame.copy(), fast(frame)
    changed = (result.overlay() != frame).any(axis=2)
    assert changed.any() and np.array_equal(frame, before)
    assert not changed[cv2.erode(result.mask.astype(np.uint8), np.ones((11, 11))) > 0].any()


def test_a_single_pixel_is_an_image(fast):
    assert fast(np.zeros((1, 1, 3), np.uint8)).overlay().shape == (1, 1, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "quick"}, "accurate, fast"),
        ({"model": __file__}, "not an ONNX"),
        ({"threshold": 1}, "between"),
        ({"min_score": 50}, "from 0 to 1"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"device": "tpu"}, "cuda"),
    ],
)
def test_wrong_settings_are_explained(options, message):
    with pytest.raises(PolypsegError, match=message):
        Segmenter(**{"model": "fast"} | options)
