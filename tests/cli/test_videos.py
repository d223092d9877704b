import json
import signal
import subprocess
import threading
import time
from contextlib import closing

import av
import numpy as np
import pytest
from builders import PATIENT, PROGRAM, drifting, frames_of, read_lines, write_dicom, write_video
from PIL import Image
from servers import camera, in_pieces

from polypseg.media.video import Video
from polypseg.tracking.frames import Watch, follow

FAST = ("--model", "fast", "--out", "out")
QUICK = {"preset": "ultrafast", "g": "5"}


def overlay_times(folder):
    with av.open(str(folder / "overlay.mp4")) as container:
        assert (container.streams.video[0].codec_context.name, container.streams.video[0].codec_context.pix_fmt) == (
            "h264",
            "yuv420p",
        )
        return [frame.time for frame in container.decode()]


def whole_outputs(folder):
    """The summary, after checking that the log, the overlay and the report agree with it."""
    summary, log = json.loads((folder / "polyps.json").read_text()), read_lines(folder / "frames.jsonl")
    assert summary["frames"] == len(log) > 0
    assert overlay_times(folder) == pytest.approx([row["time"] for row in log], abs=1e-3)
    assert (folder / "report.html").read_text().count("data:image/jpeg") == len(summary["polyps"])
    return summary


def leaks(secret, folder, shown):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return secret in shown.out + shown.err or any(secret.encode() in bytes(path) + path.read_bytes() for path in files)


def test_a_recording_tells_one_story(cli, tmp_path, scenes, polyp, clean):
    flicker = scenes[1][0][::2, ::2]
    images = [flicker] + [clean] * 5 + drifting(polyp, 10) + [clean] * 3 + [polyp] * 2 + [0 * clean] * 2
    write_video(tmp_path / "<b>exam.mp4", images)
    cli("predict", "<b>exam.mp4", "--out", "out", "--frame-masks")
    folder = tmp_path / "out/_b_exam"
    summary, log = whole_outputs(folder), read_lines(folder / "frames.jsonl")
    (finding,) = summary["polyps"]
    assert (finding["track"], finding["first_time"], finding["last_time"], finding["frames"]) == (1, 0.24, 0.8, 12)
    assert 0.24 < finding["found_time"] < 0.45 and (summary["model"], summary["watcher"]) == ("accurate", "fast")
    assert summary["blank"] == [[0.84, 0.88]] and summary["unclear_seconds"]["blank"] == pytest.approx(0.08)
    assert log[0]["weak"] and not log[0]["polyps"]
    drawn = [(frame[..., 1].astype(int) - frame[..., 0]).max() > 100 for frame in frames_of(folder / "overlay.mp4")]
    masked = [np.any(Image.open(path)) for path in sorted((folder / "masks").iterdir())]
    assert drawn == masked == [bool(row["polyps"]) for row in log]
    assert "<b>" not in (folder / "report.html").read_text()


def test_a_folder_keeps_to_the_models_that_it_began_with(cli, tmp_path, polyp):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", drifting(polyp, 8))
    cli("predict", "a.mp4", "--out", "pair")
    assert "two models" in cli("predict", "b.mp4", "--out", "pair", "--model", "accurate", status=2).err
    cli("predict", "a.mp4", "--out", "one", "--model", "accurate")
    cli("predict", "b.mp4", "--out", "one")
    assert whole_outputs(tmp_path / "one/b")["watcher"] is None


def test_python_gives_the_same_frames_and_can_stop_early(fast, tmp_path, polyp):
    path, threads = write_video(tmp_path / "a.mp4", [polyp] * 30), threading.active_count()
    with closing(fast.video(path)) as frames:
        first, second = next(frames), next(frames)
    assert (second.frame, second.time, second.polyps[0].track) == (1, 0.04, 1)
    assert np.array_equal(first.mask, fast(first.image).mask)
    assert threading.active_count() == threads


def test_a_folder_resumes_and_follows_changed_inputs(cli, tmp_path, polyp):
    for name in ("a.mp4", "a.mkv", "masks.mp4"):
        write_video(tmp_path / "in" / name, [polyp] * 3)
    words = ("predict", "in", "--model", "fast", "--out", "in/out")
    cli(*words, "--no-overlay")
    assert not list(tmp_path.rglob("overlay.mp4"))
    assert "earlier" not in cli(*words).err
    write_video(tmp_path / "in/a.mp4", [0 * polyp] * 2)
    assert cli(*words).err.count("done earlier") == 2
    assert [whole_outputs(tmp_path / "in/out" / name)["frames"] for name in ("a", "a.mp4", "masks.mp4")] == [3, 2, 3]
    assert not (tmp_path / "in/out/a.mp4/thumbnails").exists()


def test_cut_and_broken_recordings_do_not_stop_the_rest(cli, tmp_path, polyp):
    whole = write_video(tmp_path / "in/c.mkv", [polyp] * 16, options={"g": "1"}).read_bytes()
    (tmp_path / "in/a.mkv").write_bytes(whole[: len(whole) // 3])
    (tmp_path / "in/b.mp4").write_bytes(b"not a video")
    shown = cli("predict", "in", *FAST, status=1).err
    assert "a.mkv past 0:00." in shown and "b.mp4: it is damaged" in shown
    assert [whole_outputs(tmp_path / "out" / name)["complete"] for name in "ac"] == [False, True]


def test_ctrl_c_leaves_playable_outputs(tmp_path, polyp):
    write_video(tmp_path / "a.mp4", drifting(polyp, 1500), options=QUICK)
    log = tmp_path / "out/a/frames.jsonl"
    with subprocess.Popen(
        [*PROGRAM, "predict", "a.mp4", *FAST], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not (log.exists() and log.stat().st_size):
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        assert "Stopped at" in run.communicate()[1]
    assert run.returncode == 130 and not whole_outputs(log.parent)["complete"]


def test_no_patient_tag_reaches_an_output(cli, tmp_path, polyp):
    stream = write_video(tmp_path / "inner.mp4", [polyp] * 3).read_bytes()
    (tmp_path / "in").mkdir()
    write_dicom(tmp_path / "in/still.dcm", [polyp])
    write_dicom(tmp_path / "in/embedded.dcm", [polyp] * 3, stream)
    whole = write_dicom(tmp_path / "in/1.2.3", [polyp] * 3).read_bytes()
    (tmp_path / "in/cut.dcm").write_bytes(whole[:2000])
    shown = cli("predict", "in", *FAST, status=1)
    assert [whole_outputs(tmp_path / "out" / name)["frames"] for name in ("embedded", "1.2")] == [3, 3]
    assert not leaks(PATIENT, tmp_path / "out", shown)


@pytest.fixture
def feed(tmp_path, polyp):
    return in_pieces(write_video(tmp_path / "feed.ts", drifting(polyp, 50), options=QUICK).read_bytes())


def test_a_live_source_drops_old_frames_and_counts_them(fast, feed):
    def slow(image, view):
        time.sleep(0.3)
        return fast(image, view)

    results = []
    with camera(feed, 1) as url, closing(Video(url)) as video:
        results.extend(follow(video, Watch(slow, 0.5)))
    assert results[-1].frame == 49
    assert results[-1].dropped == 50 - len(results) > 0


@pytest.mark.parametrize("end", ["reset", "stall"])
def test_a_lost_stream_ends_with_whole_outputs_and_no_password(cli, tmp_path, feed, monkeypatch, end):
    monkeypatch.setattr("polypseg.media.video._STREAM_TIMEOUT", 2.0)
    with camera(feed, 0.5, end) as url:
        shown = cli("predict", url, "--out", "out", "--device", "cpu", status=1)
    (folder,) = (tmp_path / "out").glob("http-*")
    assert "Lost the stream" in shown.err and "dropped" in shown.err
    assert whole_outputs(folder)["watcher"] == "fast"
    assert not leaks("hunter2", tmp_path / "out", shown)


def test_a_stream_that_is_no_video_keeps_its_password(cli, tmp_path):
    with camera([b"nothing" * 50]) as url:
        shown = cli("predict", url, *FAST, status=1)
    assert "Cannot open http://127.0.0.1" in shown.err and not leaks("hunter2", tmp_path, shown)


def test_a_folder_takes_no_recording_once_the_watching_model_was_replaced(cli, tmp_path, polyp):
    write_video(tmp_path / "a.mp4", drifting(polyp, 3))
    cli("predict", "a.mp4", "--out", "out")
    record = tmp_path / "out/polypseg.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"watcher_sha256": "0" * 64}))
    assert "1 skipped" in cli("predict", "a.mp4", "--out", "out").err
    write_video(tmp_path / "b.mp4", drifting(polyp, 4))
    assert "earlier release's fast" in cli("predict", "b.mp4", "--out", "out", status=2).err
