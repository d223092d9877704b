"""How the tissue moved between two frames."""

import cv2
import numpy as np

from polypseg.media.framing import Box
from polypseg.tracking.thumbnail import SIDE, Thumbnail

STILL = np.eye(3)
_STEP = 6
_FEWEST_POINTS = 12
# How well the first frame's detail must match the second's once it is moved.
_LEAST_MATCH = 0.4
_PIXELS = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)


class Motion:
    """It is not `known` across a cut, a jerk or a frame without detail, and then counts as none."""

    def __init__(self, before: Thumbnail, after: Thumbnail) -> None:
        self._from = self._to = np.empty((0, 2))
        self.known = before is after
        if self.known:
            return
        optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        optical_flow.setFinestScale(1)
        places = _PIXELS + optical_flow.calc(before.grey, after.grey, np.empty(0))
        ours, theirs = before.detail.ravel(), cv2.remap(after.detail, places, np.empty(0), cv2.INTER_LINEAR).ravel()
        self.known = bool(ours @ theirs > _LEAST_MATCH * np.linalg.norm(ours) * np.linalg.norm(theirs))
        if self.known:
            sampled = before.tissue[::_STEP, ::_STEP] & after.tissue[::_STEP, ::_STEP]
            self._from = before.to_frame(_PIXELS[::_STEP, ::_STEP][sampled])
            self._to = after.to_frame(places[::_STEP, ::_STEP][sampled])

    def around(self, box: Box) -> np.ndarray:
        """The 3×3 shift, turn and zoom of the tissue near a box or, if too little of that shows, of all of it."""
        centre, reach = np.add(box[:2], box[2:]) / 2, max(box.width, box.height)
        near = (np.abs(self._from - centre) <= reach).all(axis=1)
        chosen = near if np.count_nonzero(near) >= _FEWEST_POINTS else np.ones_like(near)
        if np.count_nonzero(chosen) < _FEWEST_POINTS:
            return STILL
        matrix, _ = cv2.estimateAffinePartial2D(self._from[chosen], self._to[chosen], method=cv2.LMEDS)
        return STILL if matrix is None else np.vstack([matrix, STILL[2]])


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def moved_box(box: Box, matrix: np.ndarray) -> Box:
    """A turn moves its centre, and leaves its shape."""
    centre, scale = moved(np.add(box[:2], box[2:]) / 2, matrix), np.hypot(*matrix[0, :2])
    half = np.maximum(1, np.array([box.width, box.height]) * scale / 2)
    return Box(*np.rint([*(centre - half), *(centre + half)]).astype(int).tolist())
