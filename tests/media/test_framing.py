import cv2
import numpy as np
import pytest
from builders import dice

from polypseg.media.framing import Box, find_view

VIEW = Box(660, 30, 1890, 1050)


def capture(frame, background=0, panel=(40, 190, 150)):
    """A processor's 1080p screen: text, a guide panel that touches the view, and a picture-in-picture."""
    screen = np.full((1080, 1920, 3), background, np.uint8)
    screen[VIEW.slices] = np.maximum(cv2.resize(frame, (VIEW.width, VIEW.height)), background)
    for line in range(5):
        cv2.putText(screen, "ID 0000 ROOM 2", (30, 350 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)
    screen[620:, :700] = panel
    screen[30:270, 300:600] = cv2.resize(frame, (300, 240))
    return screen


@pytest.mark.parametrize("background", [0, 17, 28])
@pytest.mark.parametrize("panel", [(40, 190, 150), (80, 110, 210)])
def test_the_view_is_found_inside_a_capture(frame, background, panel):
    assert np.abs(np.subtract(find_view(capture(frame, background, panel)), VIEW)).max() < 35


def test_a_capture_is_segmented_in_full_frame_coordinates(fast, scenes):
    frame, truth = scenes[0]
    expected = np.zeros((1080, 1920), bool)
    expected[VIEW.slices] = cv2.resize(truth.astype(np.uint8), (VIEW.width, VIEW.height))
    result = fast(capture(frame))
    assert len(result.polyps) == 1
    assert dice(result.mask, expected) > 0.9


@pytest.mark.parametrize("level", [0, 30, 200])
def test_a_flat_frame_is_kept_whole(level):
    assert find_view(np.full((300, 400, 3), level, np.uint8)) == (0, 0, 400, 300)


def test_dyed_tissue_is_not_taken_for_a_panel(frame):
    assert find_view(np.ascontiguousarray(frame[..., ::-1])) == find_view(frame)


def test_a_black_lumen_at_the_edge_does_not_cut_the_view(frame):
    dark = frame.copy()
    dark[:, 200:230] = 0
    assert find_view(dark) == find_view(frame)
