import numpy as np
import pytest

from polypseg.inference.polyp import Polyp
from polypseg.media.framing import Box
from polypseg.tracking.frames import is_blank
from polypseg.tracking.tracker import Tracker


def at(x, y=200, side=60):
    return Polyp(Box(x, y, x + side, y + side), side * side, 0.9, [], np.ones((side, side), bool))


def ids(frames):
    tracker = Tracker()
    return [[polyp.track for polyp in tracker.update(polyps, n / 25, 700)] for n, polyps in enumerate(frames)]


def test_a_polyp_keeps_its_id_while_it_moves_faster_than_its_width():
    assert ids([[at(30 * n, side=25)] for n in range(10)]) == [[1]] * 10


def test_two_polyps_keep_their_ids_in_any_order():
    assert ids([[at(0), at(300)], [at(310), at(10)], [at(320)]]) == [[1, 2], [2, 1], [2]]


@pytest.mark.parametrize(("gap", "expected"), [(10, 1), (40, 2)])
def test_only_a_long_dropout_splits_a_track(gap, expected):
    assert ids([[at(100)]] * 5 + [[]] * gap + [[at(130)]])[-1] == [expected]


def test_a_stale_track_does_not_take_a_followed_polyp():
    assert ids([[at(100), at(200)]] * 3 + [[at(170)], [at(150)], [at(140)], [at(100)]])[-1] == [2]


def test_repeated_flickers_do_not_add_up_to_a_track():
    assert ids(([[at(100)]] + [[]] * 4) * 3)[::5] == [[1], [2], [3]]


def test_a_polyp_outlined_in_two_parts_is_one_track():
    assert ids([[at(100, side=100)]] * 3 + [[at(100, side=45), at(150, 250, 50)], [at(100, side=100)]])[3:] == [
        [1, 1],
        [1],
    ]


def test_only_flat_frames_are_blank(frame):
    noise = np.random.default_rng(0).integers(14, 20, frame.shape, np.uint8)
    assert is_blank(noise) and is_blank(np.full_like(frame, (0, 0, 200)))
    assert not is_blank(frame) and not is_blank(frame // 8)
