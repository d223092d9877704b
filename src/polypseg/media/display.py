"""Decoded video frames to RGB arrays, as a player shows them."""

import threading
from collections.abc import Iterator
from fractions import Fraction

import av
import av.filter
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from polypseg.media.limits import require_size

_UNSPECIFIED = 2
_HD_HEIGHT = 720


class Display:
    """Honours colour tags, pixel shape, rotation and mirroring, for frames of the first one's size."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: Fraction) -> None:
        self._stored_size = first.width, first.height
        self._width, self._height = max(1, round(first.width * (pixel_aspect or 1))), first.height
        require_size(self._width, self._height)
        # The matrix takes (x, y) to (a·x + c·y, b·x + d·y).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._flips = [axis for axis, factor in enumerate((down, across)) if factor < 0]
        self._reformatter, self._turn = VideoReformatter(), threading.Lock()

    def fits(self, frame: av.VideoFrame) -> bool:
        return (frame.width, frame.height) == self._stored_size

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        # Players take untagged HD for BT.709, whereas FFmpeg's scaler would take it for BT.601.
        untagged_hd = frame.colorspace == _UNSPECIFIED and frame.height >= _HD_HEIGHT
        with self._turn:
            rgb = self._reformatter.reformat(
                frame, self._width, self._height, "rgb24", Colorspace.ITU709 if untagged_hd else None, threads=1
            ).to_ndarray()
        return np.ascontiguousarray(np.flip(rgb.swapaxes(0, 1) if self._transposed else rgb, self._flips))


def deinterlaced(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One whole picture per frame. The filter joins at the first interlaced frame, as it delays by one."""
    graph, shape = None, None
    for frame in frames:
        if graph and shape != (frame.width, frame.height, frame.format.name):
            yield from _pushed(graph, None)
            graph = None
        if graph is None and frame.interlaced_frame:
            graph, shape = av.filter.Graph(), (frame.width, frame.height, frame.format.name)
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
            )
            graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
            graph.configure()
        yield from _pushed(graph, frame) if graph else [frame]
    if graph:
        yield from _pushed(graph, None)


def _pushed(graph: av.filter.Graph, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.vpush(frame)
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return
