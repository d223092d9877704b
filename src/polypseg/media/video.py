"""Reading recordings, DICOM clips, capture devices and streams as timed frames."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

import av
import numpy as np

from polypseg.errors import PolypsegError
from polypseg.media.completeness import Completeness
from polypseg.media.display import Display, deinterlaced
from polypseg.media.file_ends import ends_mid_packet, lacks_its_end
from polypseg.media.kinds import capture_device, is_dicom_file, is_stream, public_name
from polypseg.media.limits import MAX_PIXELS, require_size
from polypseg.media.web_source import WebSource, is_web, playlist_has_ended
from polypseg.parallel import worker_count
from polypseg.times import clock

VideoSource = str | PathLike[str]

# Only containers that hold their own pictures: a playlist posing as a video could open other files or hosts.
_FILE_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,asf,flv,mxf,ogg,nut,ivf,dv,yuv4mpegpipe,mpeg,mpegts,mpegvideo,m4v,h264,hevc,"
    "mjpeg,mpjpeg,jpeg_pipe",
    "protocol_whitelist": "file",
}
_STREAM_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "3"}
_STREAM_TIMEOUT = 5.0
_USUAL_RATE = 25
_MICROSECOND = Fraction(1, 10**6)
# A DICOM file's frame count may be off by this much, since some writers work it out from the duration.
_MISCOUNTED_FRAMES = 2
# Containers whose stamps are never reset.
_STEADY_CLOCKS = ("mov", "matroska")
_CUT_OFF = "its end is missing, so it was cut off"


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

    Only the frames from `start` up to `end`, in seconds, are given. They keep their numbers and times; `first_index`
    is the first one's number, and `ended_early` says that the source went on after `end`.
    """

    def __init__(
        self, source: VideoSource, name: str | None = None, start: float = 0.0, end: float | None = None
    ) -> None:
        self._start_time, self._end_time = start, end
        self.first_index, self.ended_early = 0, False
        # Frames before `start` that were not even decoded.
        self._passed = 0
        self.name = name or public_name(source)
        self.live, self.rate = False, Fraction(_USUAL_RATE)
        self.duration: float | None = None
        self._stack = ExitStack()
        self._completeness: Completeness | None = None
        # Each gets the number of frames that were read, and says why they were not all, if they were not.
        self._end_checks: list[Callable[[int], str | None]] = []
        try:
            self._frames = self._open(source)
        except (av.FFmpegError, OSError, PolypsegError) as error:
            cause = self._failure(0) or _cause(error)
            self.close()
            raise PolypsegError(f"Cannot open {self.name}: {cause}.") from None

    def __iter__(self) -> Iterator[TimedFrame]:
        frame, cause = None, None
        try:
            for frame in self._frames:
                if self._end_time is not None and frame.time >= self._end_time:
                    self.ended_early = True
                    break
                if frame.time < self._start_time:
                    self.first_index = frame.index + 1
                    continue
                if frame.index == self._passed:
                    self.first_index = frame.index
                yield frame
        except (av.FFmpegError, OSError, PolypsegError) as error:
            cause = _cause(error)
        if not self.ended_early:
            cause = self._failure(frame.index + 1 if frame else 0) or cause or (None if frame else "it holds no frames")
        if frame and frame.time < self._start_time:
            cause = cause or "it ends before the start that was asked for"
        if cause:
            where = f"past {clock(frame.time)} (frame {frame.index})" if frame else "at all"
            opening = f"Lost the stream {self.name}; nothing came" if self.live else f"Cannot read {self.name}"
            raise PolypsegError(f"{opening} {where}: {cause}.")
        if self._completeness and self._completeness.damaged_at is not None and not self.live:
            where = clock(self._completeness.damaged_at)
            raise PolypsegError(f"{self.name} is damaged near {where}: some frames are missing or spoilt.")

    def close(self) -> None:
        self._stack.close()

    def _failure(self, frames: int) -> str | None:
        return next(filter(None, (check(frames) for check in self._end_checks)), None)

    def _open(self, source: VideoSource) -> Iterator[TimedFrame]:
        if is_web(source):
            return self._open_web(self._stack.enter_context(closing(WebSource(str(source), _STREAM_TIMEOUT))))
        if is_stream(source):
            return self._open_stream(str(source))
        if is_dicom_file(Path(source)):
            return self._open_dicom(Path(source))
        return self._open_file(self._stack.enter_context(Path(source).open("rb")), f"file:{Path(source)}")

    def _open_file(self, file: IO[bytes], path: str | None = None) -> Iterator[TimedFrame]:
        """FFmpeg reads `path` itself, if there is one, which is faster."""
        file.seek(0)
        limits = {"max_pixels": str(MAX_PIXELS)}
        container = av.open(path or file, "r", options=limits, container_options=dict(_FILE_OPTIONS))
        frames, kind = self._start(container), container.format.name
        self._end_checks.append(lambda _: _CUT_OFF if lacks_its_end(file, kind) else None)
        return frames

    def _open_stream(self, source: str) -> Iterator[TimedFrame]:
        kind, name = capture_device(source) or (None, source)
        options = {} if kind else dict(_STREAM_OPTIONS)
        if name.lower().startswith("rtsp"):
            options["rtsp_transport"] = "tcp"  # lost UDP packets would smear the picture
        container = av.open(name, format=kind, container_options=options, timeout=_STREAM_TIMEOUT)
        has_size = container.format.name != "hls" and (container.size or 0) > 0
        self.live = bool(kind) or not (container.duration or has_size)
        return self._start(container)

    def _open_web(self, body: WebSource) -> Iterator[TimedFrame]:
        if body.is_playlist:
            frames = self._open_stream(body.url)
            if self.live:
                stalled = "its playlist stopped growing"
                self._end_checks.append(lambda _: None if playlist_has_ended(body.url, _STREAM_TIMEOUT) else stalled)
            return frames
        self._end_checks.append(lambda _: body.failure)
        if body.is_file:
            # Fetched whole into a nameless file, since an index may lie at the end and a server need not seek.
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(body, copy)
            return self._open_file(copy)
        container = av.open(body, "r", container_options=_FILE_OPTIONS | _STREAM_OPTIONS)
        self.live = not container.duration
        if container.format.name == "mpegts":
            self._end_checks.append(lambda _: _CUT_OFF if ends_mid_packet(body.start, body.received) else None)
        frames = self._start(container)
        return _up_to_last_boundary(frames, body) if container.format.name == "mpjpeg" else frames

    def _open_dicom(self, path: Path) -> Iterator[TimedFrame]:
        from polypseg.media import dicom  # slow to import, and most runs see no DICOM

        header = dicom.read_header(path)
        count = dicom.frame_count(header)
        if dicom.has_video(header):
            frames = self._open_file(self._stack.enter_context(dicom.embedded_video(path)))
            fewest = count - _MISCOUNTED_FRAMES
        else:
            *times, self.duration = islice(dicom.frame_times(header), count + 1)
            if self.duration > 0:
                self.rate = Fraction(count / self.duration).limit_denominator(1001)
            pictures = enumerate(zip(times, dicom.read_frames(path, header), strict=False))
            frames = (TimedFrame(index, time, partial(np.asarray, image)) for index, (time, image) in pictures)
            fewest = count
        self._end_checks.append(lambda read: f"it should hold {count} frames" if 0 < read < fewest else None)
        return frames

    def _start(self, container: av.container.InputContainer) -> Iterator[TimedFrame]:
        self._stack.enter_context(container)
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context:
            raise PolypsegError("it holds no video that can be decoded")
        require_size(stream.codec_context.width or 1, stream.codec_context.height or 1)
        # Decoding whole frames in parallel would hold some back, and lose the flags that mark spoilt ones.
        stream.codec_context.thread_type = "SLICE"
        stream.codec_context.thread_count = worker_count()
        self.rate = _fraction(stream.guessed_rate) or _fraction(stream.average_rate) or self.rate
        self._completeness = completeness = Completeness(container, stream, float(1 / self.rate))
        self.duration = None if self.live else completeness.duration
        return self._timed(container, stream, completeness)

    def _timed(
        self, container: av.container.InputContainer, stream: av.VideoStream, completeness: Completeness
    ) -> Iterator[TimedFrame]:
        display = None
        for index, frame in enumerate(deinterlaced(self._decoded(container, stream, completeness))):
            if not display or not display.fits(frame):
                # The container's pixel shape overrules the codec's, but describes only the start.
                aspect = stream.codec_context.sample_aspect_ratio if display else stream.sample_aspect_ratio
                display = Display(frame, _fraction(aspect))
            yield TimedFrame(self._passed + index, frame.time or 0.0, partial(display, frame))
        if cause := completeness.cut_off():
            raise PolypsegError(cause)

    def _decoded(
        self, container: av.container.InputContainer, stream: av.VideoStream, completeness: Completeness
    ) -> Iterator[av.VideoFrame]:
        """Frames stamped in microseconds from 0, always rising. A bad packet does not end the recording."""
        stamps, tick = _Clock(1 / self.rate), _fraction(stream.time_base)
        packets = completeness.video_packets(container)
        passed: list[int] = []
        if self._start_time and container.format.name.startswith(_STEADY_CLOCKS):
            packets, passed = _from_key_frame_before(packets, self._start_time / tick)
        for packet in packets:
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                completeness.see_damage()
                continue
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                # AVI stores no presentation times; there, decoding times are the ones in order.
                stamp = frame.dts if container.format.name == "avi" else frame.pts
                if passed and stamp is not None:
                    stamps.time_of(min(passed) * tick)
                    self._passed, passed = sum(each < stamp for each in passed), []
                time = stamps.time_of(None if stamp is None else stamp * tick)
                frame.pts, frame.time_base = round(time / _MICROSECOND), _MICROSECOND
                completeness.see_frame(frame, float(time))
                yield frame


def _from_key_frame_before(packets: Iterator[av.Packet], ticks: float) -> tuple[Iterator[av.Packet], list[int]]:
    """The packets from a key frame shortly before `ticks` into the video, and the stamps of those seen on the way.

    Reading packets is far quicker than decoding them, and unlike seeking it keeps count of the frames.
    """
    stamps: list[int] = []
    since_key: list[av.Packet] = []
    for packet in packets:
        if packet.pts is not None and not packet.is_discard:
            stamps.append(packet.pts)
            if packet.pts - stamps[0] >= ticks:
                return chain(since_key, [packet], packets), stamps
        if packet.is_keyframe:
            since_key.clear()
        since_key.append(packet)
    return iter(since_key), stamps


def _up_to_last_boundary(frames: Iterator[TimedFrame], body: WebSource) -> Iterator[TimedFrame]:
    """FFmpeg takes the proper end of an MJPEG stream for damage."""
    try:
        yield from frames
    except av.InvalidDataError:
        if not body.closed_its_parts:
            raise


class _Clock:
    """Turns a recorder's stamps, which may be missing, repeated or reset, into times that rise from 0."""

    def __init__(self, frame_seconds: Fraction) -> None:
        self._step, self._last = frame_seconds, -frame_seconds
        self._offset: Fraction | None = None

    def time_of(self, stamp: Fraction | None) -> Fraction:
        if stamp is None:
            self._last += self._step
            return self._last
        if self._offset is None or stamp + self._offset < self._last - self._step * 3 / 2:  # the start, or a reset
            self._offset = self._last + self._step - stamp
        # A repeated stamp moves only its own frame.
        self._last = max(stamp + self._offset, self._last + self._step / 100)
        return self._last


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
