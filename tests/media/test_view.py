import cv2
import numpy as np
import pytest
from builders import dice

from polypseg.media.framing import Box
from polypseg.media.images import encode_jpeg, read_image
from polypseg.media.view import SteadyView, find_view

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


def layout(frame, surround, view, inset=None):
    screen = np.full((1080, 1920, 3), surround, np.uint8)
    cv2.putText(screen, "ID 0000 ROOM 2", (30, 1000), cv2.FONT_HERSHEY_SIMPLEX, 1, (10, 10, 120), 2)
    for box in filter(None, (view, inset)):
        screen[box.slices] = cv2.resize(frame, (box.width, box.height))
    return np.asarray(read_image(encode_jpeg(screen, 85)))


@pytest.mark.parametrize("surround", [0, 128, 255, (20, 50, 120), (205, 130, 100)])
@pytest.mark.parametrize(
    ("view", "inset"),
    [(VIEW, None), (Box(800, 100, 1900, 980), Box(20, 100, 770, 700)), (Box(1400, 100, 1775, 400), None)],
)
def test_the_view_is_found_on_any_surround_beside_an_inset_and_when_small(frame, surround, view, inset):
    assert np.abs(np.subtract(find_view(layout(frame, surround, view, inset)), view)).max() < 0.03 * view.width


def test_an_inset_may_touch_the_view(frame):
    screen = layout(frame[60:-60, 75:-75], 0, VIEW, Box(0, 30, 660, 560))
    assert np.abs(np.subtract(find_view(screen), VIEW)).max() < 35


def test_a_patch_of_light_in_a_dark_frame_is_not_a_small_view():
    glow = cv2.GaussianBlur(
        cv2.circle(np.zeros((480, 600, 3), np.uint8), (200, 200), 40, (200, 90, 60), -1), (0, 0), 20
    )
    assert find_view(glow) == (0, 0, 600, 480)


def test_in_video_only_a_lasting_new_layout_moves_the_view(frame):
    steady, usual = SteadyView(), layout(frame, 0, VIEW, Box(20, 30, 470, 390))
    fading = (usual * np.linspace(2, -1, 1920).clip(0, 1)[:, None]).astype(np.uint8)
    only_inset, smaller = usual.copy(), layout(frame, 0, Box(700, 200, 1500, 840))
    only_inset[VIEW.slices] = 0
    assert steady(fading) != (view := steady(usual)) == find_view(usual)
    assert {steady(each) for each in [0 * usual, only_inset, *[fading] * 60, smaller, usual]} == {view}
    assert [steady(smaller) for _ in range(60)][-1] == find_view(smaller)
