"""Whether a video file's bytes stop short, by each container's own rule."""

import struct
from typing import IO

_TRANSPORT_PACKETS = (188, 192, 204)
_DV_FRAMES = (120_000, 144_000)
# An object's name, then its size.
_ASF_OBJECT = struct.Struct("<16xQ")
_START_BYTES, _END_BYTES = 2**11, 2**17


def lacks_its_end(file: IO[bytes], container_format: str) -> bool:
    """False also for the containers whose packets and times show a cut by themselves, as MP4's do."""
    size = file.seek(0, 2)
    start, end = _read(file, 0, _START_BYTES), _read(file, max(0, size - _END_BYTES), _END_BYTES)
    match container_format:
        case "mpegts":
            return ends_mid_packet(start, size)
        case "mpeg":
            return _ends_mid_pack(end)
        case "matroska,webm":
            return size < _matroska_size(start)
        case "avi":
            return size < 8 + int.from_bytes(start[4:8], "little") < 2**32 - 1
        case "asf":
            (header_size,) = _ASF_OBJECT.unpack_from(start)
            data = _read(file, header_size, _ASF_OBJECT.size)
            return len(data) < _ASF_OBJECT.size or size < header_size + _ASF_OBJECT.unpack(data)[0]
        case "ogg":
            flags = end.rpartition(b"OggS")[2][1:2]
            return not (flags and flags[0] & 4)  # marks a stream's last page
        case "mjpeg" | "jpeg_pipe":
            return not end.rstrip(b"\0\r\n").endswith(b"\xff\xd9")
        case "dv":
            return all(size % frame for frame in _DV_FRAMES)
    return False


def _read(file: IO[bytes], place: int, length: int) -> bytes:
    file.seek(place)
    return file.read(length)


def ends_mid_packet(start: bytes, size: int) -> bool:
    """For a transport stream of `size` bytes that begins with `start`. Its packets each begin with the letter G."""
    for length in _TRANSPORT_PACKETS:
        for offset in range(length):
            if len(marks := start[offset::length]) > 3 and set(marks) == {ord("G")}:
                # Blu-ray's packets have four bytes before the mark.
                return (size - offset + 4 * (length == 192)) % length != 0
    return False


def _ends_mid_pack(end: bytes) -> bool:
    """For the last bytes of an MPEG program stream: the packets after its last pack header each state their length."""
    place = end.find(b"\0\0\1", end.rfind(b"\0\0\1\xba") + 4)
    while place >= 0 and end[place : place + 3] == b"\0\0\1" and end[place + 3 : place + 4] > b"\xba":
        place += 6 + int.from_bytes(end[place + 4 : place + 6])
    return place > len(end)


def _matroska_size(start: bytes) -> int:
    """Where the header says that the file ends; 0 if it does not say."""
    _, found, rest = start.partition(b"\x18\x53\x80\x67")
    if not found or not rest:
        return 0
    # The first byte's leading zeros give the number's width, and all ones mean "unknown".
    width = 9 - rest[0].bit_length()
    ones = (1 << 7 * width) - 1
    length = int.from_bytes(rest[:width]) & ones
    return 0 if length == ones else len(start) - len(rest) + width + length
