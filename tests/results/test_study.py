import json
import shutil
import subprocess
import time

import cv2
import numpy as np
import pytest
from builders import PROGRAM, drifting, frames_of, read_lines, read_table, save, write_video
from PIL import Image

from polypseg.inference.runtime import OnnxRuntime

PREDICT = ("predict", "in", "--model", "fast", "--out", "out")
QUICK = {"preset": "ultrafast", "g": "10"}


@pytest.fixture
def network_calls(monkeypatch):
    calls, run = [], OnnxRuntime.__call__
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, frame: calls.append(1) or run(self, frame))
    return calls


def test_tables_tell_recordings_of_one_name_apart_and_keep_names_as_text(cli, tmp_path, polyp, clean):
    write_video(tmp_path / "in/=p1/exam.mp4", drifting(clean, 5) + drifting(polyp, 15))
    write_video(tmp_path / "in/pé2/exam.mp4", drifting(clean, 10))
    (tmp_path / "in/broken.mp4").write_bytes(b"no video")
    save(tmp_path / "in/@a.png", polyp)
    assert "3 done, 0 skipped, 0 incomplete, 1 failed" in cli(*PREDICT, status=1).err

    procedures = {row["recording"]: row for row in read_table(tmp_path / "out/procedures.csv")}
    assert {name: (row["frames"], row["complete"], row["findings"]) for name, row in procedures.items()} == {
        "'=p1/exam.mp4": ("20", "true", "1"),
        "pé2/exam.mp4": ("10", "true", "0"),
        "broken.mp4": ("0", "false", "0"),
    }
    assert float(procedures["pé2/exam.mp4"]["seconds"]) == 0.4
    (finding,), (image,) = read_table(tmp_path / "out/findings.csv"), read_table(tmp_path / "out/images.csv")
    assert (finding["recording"], finding["first_time"], finding["last_time"]) == ("'=p1/exam.mp4", "0.2", "0.76")
    assert (image["image"], image["polyps"], image["status"], finding["status"]) == (
        "'@a.png",
        "1",
        *["unreviewed"] * 2,
    )

    shutil.rmtree(tmp_path / "out/=p1")
    cli("index", "out")
    assert not read_table(tmp_path / "out/findings.csv")


def test_clips_and_thumbnails_leave_out_the_surround_and_its_text(cli, tmp_path, polyp, clean):
    def captured(view):
        capture = np.zeros((260, 480, 3), np.uint8)
        capture[10:250, 170:470] = view * polyp.any(axis=2, keepdims=True)
        for place in ((5, 60), (5, 200), (169, 18)):  # the last stands in a corner of the view
            cv2.putText(capture, "DOE", place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 0, 255))
        return capture

    views = drifting(clean, 25) + [polyp] * 2 + drifting(polyp, 8) + drifting(clean, 25)
    write_video(tmp_path / "in/a.mp4", [captured(view) for view in views], rate=5)
    cli(*PREDICT, "--no-overlay")
    (finding,) = read_table(tmp_path / "out/findings.csv")
    clip = frames_of(tmp_path / "out" / finding["clip"])
    start, end = max(0, float(finding["first_time"]) - 3), min(12, float(finding["last_time"]) + 3)
    assert len(clip) == pytest.approx(5 * (end - start), abs=2)
    for picture in (*clip, np.asarray(Image.open(tmp_path / "out" / finding["thumbnail"]))):
        red, green, blue = picture.astype(int).transpose(2, 0, 1)
        assert picture.shape[1] < 330 and (blue - np.maximum(red, green)).max() < 50


def test_another_minimum_score_needs_no_network(cli, tmp_path, polyp, network_calls):
    write_video(tmp_path / "in/a.mp4", drifting(polyp, 12))
    save(tmp_path / "in/b.png", polyp)
    predict = ("predict", "in", "--out", "out")
    cli(*predict, "--min-score", "1")
    assert not read_table(tmp_path / "out/findings.csv") and not np.any(Image.open(tmp_path / "out/masks/b.png"))
    network_calls.clear()
    cli(*predict, "--min-score", "0.5")
    assert not network_calls
    cli("predict", "in", "--out", "fresh", "--min-score", "0.5")
    assert read_table(tmp_path / "out/findings.csv")
    for name in ("findings.csv", "images.csv", "masks/b.png", "a/frames.jsonl"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "fresh" / name).read_bytes()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_a_part_keeps_the_recordings_frame_numbers_and_is_not_called_complete(cli, tmp_path, polyp, suffix):
    write_video(tmp_path / f"in/a.{suffix}", drifting(polyp, 75), options={"g": "10"})
    cli(*PREDICT, "--start", "1.5", "--end", "0:02")
    rows = read_lines(tmp_path / "out/a/frames.jsonl")
    assert [(row["frame"], row["time"]) for row in rows] == [(frame, round(frame / 25, 6)) for frame in range(38, 50)]
    assert read_table(tmp_path / "out/procedures.csv")[0]["complete"] == "false"
    cli(*PREDICT)
    assert [(row["frames"], row["complete"]) for row in read_table(tmp_path / "out/procedures.csv")] == [("75", "true")]


@pytest.mark.parametrize(("times", "cause"), [(("2", "1"), "must come after"), (("soon", "9"), "1:30")])
def test_impossible_times_are_refused(cli, times, cause):
    assert cause in cli(*PREDICT, "--start", times[0], "--end", times[1], status=2).err


def test_a_killed_recording_goes_on_where_it_stopped(cli, tmp_path, polyp, network_calls):
    write_video(tmp_path / "in/a.mp4", drifting(polyp, 400), options=QUICK)
    log = tmp_path / "out/a/frames.jsonl"
    with subprocess.Popen([*PROGRAM, *PREDICT], cwd=tmp_path, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") > 100):
            time.sleep(0.01)
        run.kill()
    assert not json.loads((log.parent / "polyps.json").read_text())["complete"]
    cli(*PREDICT)
    assert 0 < len(network_calls) <= 300
    cli("predict", "in", "--model", "fast", "--out", "fresh")
    assert read_table(tmp_path / "out/findings.csv") == read_table(tmp_path / "fresh/findings.csv")
    assert len(frames_of(log.parent / "overlay.mp4")) == len(read_lines(log)) == 400


def test_two_runs_into_one_folder_lose_nothing(tmp_path, polyp):
    for name in (f"{side}/{side}{number}.jpg" for side in "ab" for number in range(40)):
        save(tmp_path / name, polyp)
    runs = [subprocess.Popen([*PROGRAM, "predict", side, *PREDICT[2:]], cwd=tmp_path) for side in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(read_table(tmp_path / "out/images.csv")) == len(read_lines(tmp_path / "out/results.jsonl")) == 80
