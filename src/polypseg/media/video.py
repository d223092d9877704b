"""Reading recordings, DICOM clips, capture devices and streams as timed frames."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.display import Display, deinterlaced
from polypseg.media.kinds import capture_device, is_dicom_file, is_stream, public_name
from polypseg.media.limits import MAX_PIXELS, require_size

VideoSource = str | PathLike[str]

# Only containers that hold their own pictures: a playlist posing as a video could open other files or hosts.
_FILE_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,asf,flv,mxf,mpeg,mpegts,mpegvideo,m4v,h264,hevc",
    "protocol_whitelist": "file",
}
_STREAM_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "3"}
_STREAM_TIMEOUT = 5.0
_USUAL_RATE = 25
_MISSING_SECONDS = 0.25


@dataclass(frozen=True)
class TimedFrame:
    """`time` is in seconds from the first frame. `image()` converts to RGB, so a dropped frame costs nothing."""

    index: int
    time: float
    image: Callable[[], np.ndarray]


class Video:
    """An open source. Iterate it once, then close it.

    `live` sources cannot wait for their reader. `duration` is None when unknown. Iteration raises
    PolypsegError after the last good frame if the source was cut off, damaged or lost.
    """

    def __init__(self, source: VideoSource, name: str | None = None) -> None:
        self.name = name or public_name(source)
        self.live, self.rate = False, Fraction(_USUAL_RATE)
        self.duration: float | None = None
        self._stack = ExitStack()
        try:
            self._frames = self._open(source)
        except (av.FFmpegError, OSError, PolypsegError) as error:
            self.close()
            raise PolypsegError(f"Cannot open {self.name}: {_cause(error)}.") from None

    def __iter__(self) -> Iterator[TimedFrame]:
        frame = None
        try:
            for frame in self._frames:
                yield frame
            if frame is None:
                raise PolypsegError("it holds no frames")
        except (av.FFmpegError, OSError, PolypsegError) as error:
            where = f"past {frame.time:.2f} s (frame {frame.index})" if frame else "at all"
            opening = f"Lost the stream {self.name}; nothing came" if self.live else f"Cannot read {self.name}"
            raise PolypsegError(f"{opening} {where}: {_cause(error)}.") from None

    def close(self) -> None:
        self._stack.close()

    def _open(self, source: VideoSource) -> Iterator[TimedFrame]:
        target: str | IO[bytes] = f"file:{Path(source)}"
        if is_stream(source):
            kind, name = capture_device(str(source)) or (None, str(source))
            options = {} if kind else dict(_STREAM_OPTIONS)
            if name.lower().startswith("rtsp"):
                options["rtsp_transport"] = "tcp"  # lost UDP packets would smear the picture
            container = av.open(name, format=kind, container_options=options, timeout=_STREAM_TIMEOUT)
            self.live = not container.duration or bool(kind)
            return self._start(container)
        if is_dicom_file(Path(source)):
            from polypseg.media import dicom

            header = dicom.read_header(Path(source))
            if not dicom.has_video(header):
                times = [
                    time
                    for _, time in zip(range(dicom.frame_count(header) + 1), dicom.frame_times(header), strict=False)
                ]
                self.duration = times.pop()
                self.rate = Fraction(
                    len(times) / self.duration if self.duration > 0 else _USUAL_RATE
                ).limit_denominator(1001)
                pictures = enumerate(zip(times, dicom.read_frames(Path(source), header), strict=False))
                return (TimedFrame(index, time, partial(np.asarray, image)) for index, (time, image) in pictures)
            target = self._stack.enter_context(dicom.embedded_video(Path(source)))
        limits = {"max_pixels": str(MAX_PIXELS)}
        return self._start(av.open(target, "r", options=limits, container_options=dict(_FILE_OPTIONS)))

    def _start(self, container: av.container.InputContainer) -> Iterator[TimedFrame]:
        self._stack.enter_context(container)
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise PolypsegError("it holds no video that can be decoded")
        require_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
        # Decoding whole frames in parallel is faster, but holds some back.
        stream.codec_context.thread_type = "SLICE" if self.live else "AUTO"
        self.rate = _fraction(stream.guessed_rate) or _fraction(stream.average_rate) or self.rate
        self.duration = None if self.live else _declared_duration(container, stream)
        return self._timed(container, stream)

    def _timed(self, container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[TimedFrame]:
        damage: list[int] = []
        display, end = None, 0.0
        for index, frame in enumerate(deinterlaced(self._decoded(container, stream, damage))):
            display = display or Display(frame, _fraction(stream.sample_aspect_ratio))
            time = frame.time or 0.0
            end = time + max(1 / self.rate, (frame.duration or 0) * _fraction(frame.time_base))
            yield TimedFrame(index, time, partial(display, frame))
        if self.duration and end < self.duration - max(_MISSING_SECONDS, 3 / float(self.rate)):
            raise PolypsegError(f"it should last {self.duration:.2f} s, so it was cut off")
        if damage and not self.live:
            raise PolypsegError(f"it is damaged, and {len(damage)} of its frames are missing or spoilt")

    def _decoded(
        self, container: av.container.InputContainer, stream: av.VideoStream, damage: list[int]
    ) -> Iterator[av.VideoFrame]:
        """Frames stamped in microseconds from 0, always rising. A bad packet does not end the recording."""
        tick, step = _fraction(stream.time_base) * 10**6, 10**6 / self.rate
        offset, expected, last = None, Fraction(0), -1
        for number, packet in enumerate(container.demux(stream)):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                damage.append(number)
                continue
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                # AVI stores no presentation times; there, decoding times are the ones in order.
                stamp = frame.dts if container.format.name == "avi" else frame.pts
                if stamp is not None:
                    if offset is None or stamp * tick + offset <= last:  # the start, or a clock that was reset
                        offset = expected - stamp * tick
                    expected = stamp * tick + offset
                frame.duration = round((frame.duration or 0) * tick)
                frame.pts, frame.time_base = (last := round(expected)), Fraction(1, 10**6)
                expected += step
                yield frame


def _declared_duration(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    """The video's own length; the container's may be that of a longer sound track."""
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base and container.format.name not in {"asf", "mpegvideo"}:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1 and container.format.name != "mpegvideo":
        return (container.duration - (container.start_time or 0)) / av.time_base
    return None


def _fraction(ratio: Any) -> Fraction:
    """One of FFmpeg's ratios; 0 if it is unset."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def _cause(error: Exception) -> str:
    """The reason alone: FFmpeg's full message repeats the URL, password included."""
    if isinstance(error, av.ExitError):
        return f"it was silent for {_STREAM_TIMEOUT:.0f} s"
    if isinstance(error, av.InvalidDataError | av.error.ArgumentError):
        return "it is damaged, unfinished or not a video"
    return getattr(error, "strerror", None) or (str(error) if isinstance(error, PolypsegError) else "unknown error")
