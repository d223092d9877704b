"""A recording or a stream is whole only if all of it was read, and a whole one is never called damaged."""

import re
from contextlib import closing

import av
import numpy as np
import pytest
from builders import blob, write_dicom, write_video
from servers import camera, file_server, in_pieces

from polypseg.errors import PolypsegError
from polypseg.media.images import encode_jpeg
from polypseg.media.video import Video

IMAGES = [np.roll(blob(0, (96, 128))[0], 3 * step, axis=1) for step in range(50)]
CODECS = {"mkv": "libx264", "avi": "mpeg4", "wmv": "wmv2", "ts": "libx264", "mpg": "mpeg2video", "mov": "libx264"}
KEY_FRAMES = {"g": "10", "sc_threshold": "1000000000"}
MJPEG = "multipart/x-mixed-replace; boundary=b"


def outcome(source):
    """(frames read, the error or None, whether it was taken for live)."""
    frames = []
    with closing(Video(source)) as video:
        try:
            frames.extend(video)
        except PolypsegError as error:
            return len(frames), str(error), video.live
    return len(frames), None, video.live


def recording(folder, suffix, **options):
    return write_video(folder / f"a.{suffix}", IMAGES, CODECS[suffix], options=dict(KEY_FRAMES), **options)


@pytest.mark.parametrize("sound", [0, 1, 4])
@pytest.mark.parametrize("suffix", CODECS)
def test_a_whole_recording_is_whole_however_long_its_sound(tmp_path, suffix, sound):
    assert outcome(recording(tmp_path, suffix, sound=sound)) == (50, None, False)


@pytest.mark.parametrize("kept", [0.5, 0.93])
@pytest.mark.parametrize("sound", [0, 2])
@pytest.mark.parametrize("suffix", [suffix for suffix in CODECS if suffix != "mov"])
def test_a_cut_recording_gives_what_it_has_and_says_where_it_stops(tmp_path, suffix, sound, kept):
    path = recording(tmp_path, suffix, sound=sound)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept) | 1])
    count, error, _ = outcome(path)
    assert count > 10 and re.search(r"(past|near) 0:0\d\.\d", error)


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mov"])
def test_damage_in_the_middle_is_placed_and_the_rest_is_read(tmp_path, suffix):
    path = recording(tmp_path, suffix)
    data = path.read_bytes()
    start, length = len(data) // 2 // 188 * 188, 188 * 25
    path.write_bytes(data[:start] + bytes(0 if suffix == "ts" else length) + data[start + length :])
    count, error, _ = outcome(path)
    assert count > 30 and float(re.search(r"damaged near 0:(\d+\.\d)", error)[1]) == pytest.approx(1, abs=0.35)


def test_a_pause_is_no_damage(tmp_path):
    times = [40 * step + 3000 * (step > 20) for step in range(50)]
    for suffix in ("mkv", "ts", "mov"):
        assert outcome(recording(tmp_path, suffix, times=times))[:2] == (50, None)


def test_a_recording_may_start_between_key_frames(tmp_path):
    path = recording(tmp_path, "ts")
    path.write_bytes(path.read_bytes()[path.stat().st_size // 7 // 188 * 188 :])
    count, error, _ = outcome(path)
    assert 35 < count < 45 and error is None


def test_video_inside_dicom_must_hold_its_frames(tmp_path):
    stream = write_video(tmp_path / "a.ts", IMAGES[:20]).read_bytes()
    assert "should hold 50 frames" in outcome(write_dicom(tmp_path / "a.dcm", IMAGES, stream))[1]
    whole = write_dicom(tmp_path / "b.dcm", IMAGES[:20], stream).read_bytes()
    (tmp_path / "b.dcm").write_bytes(whole[: len(whole) // 2])
    assert "past 0:00." in outcome(tmp_path / "b.dcm")[1]


@pytest.mark.parametrize("suffix", ["ts", "mov", "mkv"])
def test_the_url_of_a_file_is_not_live(tmp_path, suffix):
    recording(tmp_path, suffix)
    with file_server(tmp_path) as url:
        assert outcome(f"{url}/a.{suffix}") == (50, None, False)
        with pytest.raises(PolypsegError, match="answered 404"):
            Video(f"{url}/b.{suffix}")


@pytest.mark.parametrize(
    ("options", "missing", "whole"),
    [
        ({}, 0, True),
        ({}, 100, False),
        ({"end": "reset"}, 0, False),
        ({"framing": "chunked", "end": "finish"}, 0, True),
        ({"framing": "chunked"}, 0, False),
        ({"framing": 10**7}, 0, False),
    ],
)
def test_an_http_streams_end_is_told_from_its_failure(tmp_path, options, missing, whole):
    data = recording(tmp_path, "ts").read_bytes()
    with camera(in_pieces(data[: len(data) - missing]), **options) as url:
        count, error, _ = outcome(url)
    assert count >= 49 and (error is None) == whole


@pytest.mark.parametrize(
    ("last", "end", "whole"),
    [(b"", "close", True), (b"--b--\r\n", "close", True), (None, "close", False), (b"", "reset", False)],
)
def test_an_mjpeg_streams_end_is_told_from_its_failure(last, end, whole):
    header = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
    parts = [header % (len(jpeg), jpeg) for jpeg in map(encode_jpeg, IMAGES)]
    with camera([*parts, parts[0][:900] if last is None else last], end=end, kind=MJPEG) as url:
        count, error, live = outcome(url)
    assert live and count >= 50 and (error is None) == whole


def test_hls_is_whole_only_with_every_segment_and_its_end(tmp_path):
    playlist, options = tmp_path / "a.m3u8", {"hls_time": "0.4", "hls_list_size": "0"}
    with av.open(str(recording(tmp_path, "ts"))) as source, av.open(str(playlist), "w", options=options) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = stream
            target.mux(packet)
    (tmp_path / "live.m3u8").write_text(playlist.read_text().replace("#EXT-X-ENDLIST", ""))
    with file_server(tmp_path) as url:
        assert outcome(f"{url}/a.m3u8") == (50, None, False)
        assert "Lost the stream" in outcome(f"{url}/live.m3u8")[1]
        (tmp_path / "a2.ts").unlink()
        assert "damaged near 0:0" in outcome(f"{url}/a.m3u8")[1]
