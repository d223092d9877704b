from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from builders import blob, write_dicom, write_video

from polypseg.errors import PolypsegError
from polypseg.media.images import encode_jpeg
from polypseg.media.kinds import public_name
from polypseg.media.video import Video
from polypseg.media.video_writer import VideoWriter

IMAGES = [np.roll(blob(0, (96, 128))[0], 3 * step, axis=1) for step in range(40)]


def read(path):
    with closing(Video(path)) as video:
        pairs = [(frame.time, frame.image()) for frame in video]
    return [time for time, _ in pairs], [image for _, image in pairs]


def gap(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second)).mean()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[(f"a.{suffix}", "libx264") for suffix in ("mp4", "mov", "mkv", "avi", "ts", "h264")],
        *[("a.mpg", "mpeg1video"), ("a.mpeg", "mpeg2video"), ("a.m2v", "mpeg2video"), ("b.avi", "mpeg4")],
        *[("a.wmv", "wmv2"), ("a.webm", "libvpx-vp9"), ("b: c.mp4", "mpeg4")],
        *[
            ("a.hevc", "libx265"),
            ("a.3gp", "mpeg4"),
            ("a.m2t", "mpeg2video"),
            ("a.flv", "libx264"),
            ("a.y4m", "rawvideo"),
        ],
    ],
)
def test_every_container_gives_every_frame_on_time(tmp_path, name, codec):
    times, images = read(write_video(tmp_path / name, IMAGES, codec))
    assert times == pytest.approx(np.arange(40) / 25, abs=1e-3)
    assert gap(images, IMAGES) < 5


def test_odd_rates_keep_their_timestamps_through_the_writer(tmp_path):
    uneven = [0, 33, 100, 110, 900, 1000]
    ntsc = write_video(tmp_path / "a.mp4", IMAGES, rate=Fraction(30000, 1001))
    variable = write_video(tmp_path / "b.mkv", IMAGES[:6], times=uneven)
    for path, expected in ((ntsc, np.arange(40) * 1001 / 30000), (variable, np.array(uneven) / 1000)):
        times, images = read(path)
        with closing(VideoWriter(tmp_path / "out.mp4", Fraction(30))) as writer:
            for time, image in zip(times, images, strict=True):
                writer.write(image, time)
        assert times == pytest.approx(expected, abs=1e-5)
        assert read(tmp_path / "out.mp4")[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("tag", "red_weight", "blue_weight", "height"),
    [(1, 0.2126, 0.0722, 64), (6, 0.299, 0.114, 720), (2, 0.2126, 0.0722, 720), (2, 0.299, 0.114, 64)],
)
@pytest.mark.parametrize("full", [False, True])
def test_colour_tags_are_honoured(tmp_path, tag, red_weight, blue_weight, height, full):
    red, green, blue = colour = np.array([220, 90, 40])
    luma = red_weight * red + (1 - red_weight - blue_weight) * green + blue_weight * blue
    chroma = np.array([(blue - luma) / (2 - 2 * blue_weight), (red - luma) / (2 - 2 * red_weight)])
    y, (u, v) = (luma, 128 + chroma) if full else (16 + luma * 219 / 255, 128 + chroma * 224 / 255)
    planes = np.repeat(np.rint([y, y, y, y, u, v]).astype(np.uint8), height * 16).reshape(-1, 64)
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "1"}, width=64, height=height)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        for target in (stream.codec_context, frame):
            target.colorspace, target.color_range = tag, 1 + full
        container.mux(stream.encode(frame) + stream.encode(None))
    assert np.abs(read(tmp_path / "a.mp4")[1][0].astype(int) - colour).max() <= 3


def test_the_writer_keeps_colours_and_pads_odd_sizes(tmp_path):
    with closing(VideoWriter(tmp_path / "a.mp4", Fraction(25))) as writer:
        writer.write(np.full((721, 1281, 3), (220, 90, 40), np.uint8), 0)
    (image,) = read(tmp_path / "a.mp4")[1]
    assert image.shape == (722, 1282, 3)
    assert np.abs(image.astype(int) - (220, 90, 40)).max() <= 3


def test_wide_pixels_odd_sizes_and_rotation_are_shown_as_in_a_player(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert read(write_video(tmp_path / "a.mp4", IMAGES[:2], tune=widen))[1][0].shape == (96, 192, 3)
    odd = [IMAGES[0][:95, :127]]
    assert gap(read(write_video(tmp_path / "b.mkv", odd, pix_fmt="yuv444p"))[1], odd) < 4
    turned = write_video(tmp_path / "c.mp4", IMAGES[:2], tune=lambda stream: stream.set_display_rotation(90))
    assert gap(read(turned)[1][0], np.rot90(IMAGES[0])) < 5


def test_interlaced_video_loses_its_combs_but_no_frames(tmp_path):
    fields = [np.zeros((96, 128, 3), np.uint8) for _ in range(12)]
    for step, field in enumerate(fields):
        field[:, 8 * step : 8 * step + 24] = 255
    woven = [np.where(np.arange(96)[:, None, None] % 2, fields[i + 1], fields[i]) for i in range(0, 12, 2)]
    times, images = read(write_video(tmp_path / "a.mp4", woven, options={"x264-params": "tff=1"}))
    assert times == pytest.approx(np.arange(6) / 25)
    assert gap(images[2][::2], images[2][1::2]) < gap(woven[2][::2], woven[2][1::2]) / 5


def test_dicom_clips_are_read_with_their_timing(tmp_path):
    times, images = read(write_dicom(tmp_path / "a.dcm", IMAGES[:3], FrameTimeVector=[0, 20, 50]))
    assert times == pytest.approx([0, 0.02, 0.07])
    assert np.array_equal(images, IMAGES[:3])
    for inner in ("a.mp4", "a.ts"):
        stream = write_video(tmp_path / inner, IMAGES).read_bytes()
        assert gap(read(write_dicom(tmp_path / "b.dcm", IMAGES, stream))[1], IMAGES) < 5


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_mirror_is_not_taken_for_a_turn(tmp_path, degrees):
    path = write_video(tmp_path / "a.mp4", IMAGES[:2], tune=lambda s: s.set_display_rotation(degrees, hflip=True))
    assert gap(read(path)[1][0], np.rot90(IMAGES[0], degrees // 90)[:, ::-1]) < 5


def test_a_repeated_timestamp_moves_no_later_frame(tmp_path):
    stamps = [0, 0, 80, 120, 120, 120, 240]
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("mjpeg", 25, width=128, height=96, pix_fmt="yuvj420p")
        for image, stamp in zip(IMAGES, stamps, strict=False):
            packet = av.Packet(encode_jpeg(image))
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 1000), stamp, stamp
            container.mux(packet)
    times = read(tmp_path / "a.mkv")[0]
    assert times == pytest.approx(np.array(stamps) / 1000, abs=0.002) and (np.diff(times) > 0).all()


def test_joined_streams_keep_each_frames_own_size(tmp_path):
    wide = [np.hstack([image] * 3) for image in IMAGES[:10]]
    parts = [write_video(tmp_path / "a.ts", images).read_bytes() for images in (IMAGES[:10], wide)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    times, images = read(tmp_path / "a.ts")
    assert times == pytest.approx(np.arange(20) / 25) and gap(images[10:], wide) < 5
    with closing(VideoWriter(tmp_path / "out.mp4", Fraction(25))) as writer:
        writer.write(images[0], 0)
        writer.write(images[-1], 1)
    fitted = read(tmp_path / "out.mp4")[1][1]
    assert fitted[:28].max() < 30 < fitted[34:62].mean()


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile secret.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nsecret.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_cannot_open_another_file(tmp_path, playlist, name):
    write_video(tmp_path / "secret.ts", IMAGES)
    (tmp_path / name).write_text(playlist)
    with pytest.raises(PolypsegError, match="not a video"):
        Video(tmp_path / name)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://user:secret@camera.example:554/a", "rtsp://camera.example:554"),
        ("rtsp://user:se@cret@camera.example/a", "rtsp://camera.example"),
        ("rtsp://camera.example/user=a_password=secret", "rtsp://camera.example"),
        ("rtsp://user:12/secret@camera.example/a", "rtsp://stream"),
        ("http://camera.example/a?password=a@secret", "http://stream"),
    ],
)
def test_only_the_host_of_a_url_is_shown(url, shown):
    assert public_name(url) == shown
