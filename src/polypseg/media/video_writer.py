"""Writing RGB frames as H.264 that browsers play."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from polypseg.errors import PolypsegError
from polypseg.parallel import worker_count

ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "25"}
_TIME_BASE = Fraction(1, 90_000)
# OpenCV converts with BT.601's matrix at limited range, and the stream is tagged to match.
_BT601, _BT709, _LIMITED = 6, 1, 1


class VideoWriter:
    """An MP4 file in which each frame keeps its own time. It is playable once closed."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        self._path, self._rate, self._last = path, rate, -1
        self._container = av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"})
        self._stream: av.VideoStream | None = None
        self._size: tuple[int, int] | None = None

    def write(self, image: np.ndarray, time: float) -> None:
        """A frame of another size than the first is fitted into that, between black bars."""
        self._size = self._size or (image.shape[1], image.shape[0])
        if self._size != (image.shape[1], image.shape[0]):
            image = np.asarray(ImageOps.pad(Image.fromarray(image), self._size, Image.Resampling.BILINEAR))
        height, width = image.shape[:2]
        if height % 2 or width % 2:  # 4:2:0 needs even sides
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._last = frame.pts = max(self._last + 1, round(time / _TIME_BASE))
        frame.time_base = _TIME_BASE
        if self._stream is None:
            self._stream = self._add_stream(frame)
        self._encode(frame)

    def close(self) -> None:
        self._encode(None)

    def _add_stream(self, frame: av.VideoFrame) -> av.VideoStream:
        stream = self._container.add_stream("libx264", self._rate, dict(ENCODER_OPTIONS), time_base=_TIME_BASE)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = frame.width, frame.height, "yuv420p", _TIME_BASE
        codec.colorspace, codec.color_range = _BT601, _LIMITED
        codec.color_primaries = codec.color_trc = _BT709
        codec.gop_size = max(1, round(2 * self._rate))  # so that seeking is quick
        codec.thread_count = worker_count()
        return stream

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self._stream.encode(frame) if self._stream else []:
                packet.duration = round(1 / self._rate / _TIME_BASE)
                self._container.mux(packet)
            if frame is None:
                self._container.close()
        except av.FFmpegError as error:
            raise PolypsegError(f"Cannot write {self._path}: {error.strerror}.") from None
