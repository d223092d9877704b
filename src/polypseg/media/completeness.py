"""Telling whether all of a recording was read. FFmpeg passes over most damage without an error."""

from collections.abc import Iterator

import av

# These state no length. FFmpeg estimates one from what is there, so falling short of it proves nothing.
_NO_STATED_LENGTH = {"mpegts", "mpeg", "mpegvideo", "m4v", "h264", "hevc", "mjpeg", "jpeg_pipe", "ogg", "asf"}
# In these, packets follow each other closely, so a run of unread bytes is something that the reader skipped.
_TIGHTLY_PACKED = {"matroska,webm", "flv"}
_MOST_OVERHEAD = 64
_MISSING_SECONDS = 0.25


class Completeness:
    """Watches the packets and frames of one recording go by.

    `duration` is the video's length in seconds, or None. `damaged_at` is the time near which damage first showed.
    """

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream, frame_seconds: float) -> None:
        self._format, self._stream, self._frame_seconds = container.format.name, stream, frame_seconds
        self._size = container.size or 0
        self._own_length = _own_length(container, stream)
        self._whole_length = (container.duration or 0) / av.time_base
        self.duration = self._own_length or self._whole_length or None
        self.damaged_at: float | None = None
        self._time = 0.0
        self._started = False
        self._previous: av.Packet | None = None
        self._latest_end = self._video_end = self._first_start = 0.0
        self._read_to = self._skipped = 0
        # The time of a packet that was flagged as broken, and how many have come since.
        self._suspect: tuple[float, int] | None = None
        self._ended_mid_packet = False

    def video_packets(self, container: av.container.InputContainer) -> Iterator[av.Packet]:
        """Reads those of every stream on the way, since the container's length may be that of the sound."""
        for packet in container.demux():
            if packet.size:
                self._see_packet(packet)
            if packet.stream is self._stream:
                yield packet

    def _see_packet(self, packet: av.Packet) -> None:
        end = _seconds(packet, packet.pts) + _seconds(packet, packet.duration)
        self._latest_end = max(self._latest_end, end)
        self._ended_mid_packet = packet.is_corrupt
        if packet.pos is not None and packet.pos >= 0:
            self._skipped = max(self._skipped, packet.pos - self._read_to) if self._read_to else 0
            self._read_to = max(self._read_to, packet.pos + packet.size)
        if packet.stream_index == self._stream.index:
            self._see_video_packet(packet)

    def see_frame(self, frame: av.VideoFrame, time: float) -> None:
        self._time = time
        if frame.is_corrupt:
            self.see_damage()

    def see_damage(self) -> None:
        # What comes before the first key frame was never a picture: the recorder started between two.
        if self._started and self.damaged_at is None:
            self.damaged_at = self._time

    def cut_off(self) -> str | None:
        """After the last packet: why the recording's end seems to be missing, if it does."""
        if self._suspect or self._ended_mid_packet:
            return "it ends in the middle of a frame, so it was cut off"
        if self._format in _NO_STATED_LENGTH:
            return None
        if not self.duration:
            unread = self._format in _TIGHTLY_PACKED and self._size - self._read_to > _MOST_OVERHEAD
            return "it ends in the middle of a frame, so it was cut off" if unread else None
        # Some containers measure their length from 0, and others from their first frame.
        reached = self._video_end if self._own_length else self._latest_end
        if self._format not in _TIGHTLY_PACKED:
            reached -= min(self._first_start, reached)
        if reached < self.duration - max(_MISSING_SECONDS, 3 * self._frame_seconds):
            return f"it should last {self.duration:.2f} s, so it was cut off"
        return None

    def _see_video_packet(self, packet: av.Packet) -> None:
        start = _seconds(packet, packet.dts if packet.pts is None else packet.pts)
        if not self._previous:
            self._first_start = start
        self._video_end = max(self._video_end, start + max(self._frame_seconds, _seconds(packet, packet.duration)))
        self._started = self._started or packet.is_keyframe
        before, now = self._previous.dts if self._previous else None, packet.dts
        step = 0.0 if before is None or now is None else _seconds(packet, now - before)
        gap = step > 1.5 * self._frame_seconds
        skipped_bytes = self._format in _TIGHTLY_PACKED and self._skipped > _MOST_OVERHEAD
        skipped_segment = self._format == "hls" and step > max(_MISSING_SECONDS, 3 * self._frame_seconds)
        if (gap and skipped_bytes) or skipped_segment:
            self.see_damage()

        # Joining two whole transport streams also flags a packet, but a key frame follows it with no frame missing.
        if self._suspect:
            time, since = self._suspect
            joined = packet.is_keyframe and not (gap and step < 1)
            self._suspect = None if joined or since >= 2 else (time, since + 1)
            if not joined and since >= 2 and self.damaged_at is None:
                self.damaged_at = time
        elif packet.is_corrupt and self._started:
            self._suspect = self._time, 1
        self._previous, self._skipped = packet, 0


def _own_length(container: av.container.InputContainer, stream: av.VideoStream) -> float | None:
    if not stream.time_base:
        return None
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    return float(ticks * stream.time_base) if ticks else None


def _seconds(packet: av.Packet, ticks: int | None) -> float:
    return float((ticks or 0) * packet.time_base) if packet.time_base else 0.0
