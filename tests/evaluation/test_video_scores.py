import json

import numpy as np
import pytest
from builders import drifting, save, write_video

import polypseg
from polypseg.datasets.recordings import LabelledPolyp, Recording
from polypseg.evaluation.video_scores import Timeline, score_recording, summarise
from polypseg.media.framing import Box, bounds

HERE, THERE = Box(0, 0, 10, 10), Box(50, 50, 60, 60)


def test_the_figures_follow_their_definitions():
    outlines = {n: [(1 if n < 30 else 2, HERE)] for n in range(12, 40)} | {50: [(3, THERE)]}
    timeline = Timeline({n: n / 10 for n in range(600)}, outlines, {1: 1.5, 2: 3.2, 3: 5.0})
    polyps = [LabelledPolyp(dict.fromkeys(range(10, 60), HERE)), LabelledPolyp(spans=[(20, 30)])]
    scores = summarise("", [score_recording(Recording("a", None, polyps), timeline)])
    assert (scores.found, scores.false_per_minute, scores.delay, scores.findings_per_polyp) == (0.5, 1, 0.5, 2)
    assert scores.recordings[0].polyps[0].followed == 18 / 50
    assert scores.intervals["false_per_minute"] == pytest.approx([0.0253, 5.572], abs=1e-3)
    assert scores.intervals["found"] == pytest.approx([0.0126, 0.9874], abs=1e-3)


@pytest.fixture
def masks(tmp_path, scenes, polyp, clean):
    write_video(tmp_path / "data/exam.mp4", drifting(clean, 10) + drifting(polyp, 15))
    write_video(tmp_path / "clean/exam.mp4", drifting(clean, 25))
    truth = scenes[0][1][::2, ::2].astype(np.uint8)
    return [each > 0 for each in [0 * truth] * 10 + drifting(truth, 15)]


@pytest.mark.parametrize("kind", ["masks", "json", "boxes", "times"])
def test_every_kind_of_label_gives_one_score(cli, tmp_path, masks, kind):
    boxes, words = [[list(bounds(mask))] if mask.any() else [] for mask in masks], []
    if kind == "masks":
        for number, mask in enumerate(masks, 1):
            save(tmp_path / f"data/exam_masks/{number}.png", mask)
    elif kind == "json":
        frames = [[{"bbox": box} for box in each] for each in boxes]
        (tmp_path / "data/exam.boxes.json").write_text(json.dumps({"frames": frames}))
    elif kind == "boxes":
        rows = [",".join(map(str, [number, *box])) for number, each in enumerate(boxes) for box in each]
        (tmp_path / "data/exam.csv").write_text("\n".join(["frame,x0,y0,x1,y1", *rows]))
    else:
        (tmp_path / "times.csv").write_text("Video;Start;End\ndata\\Exam;0:00,4;1\n", "utf-8-sig")
        words = ["--labels", "times.csv"]
    cli("evaluate", "data", "--polyp-free", "clean", *words, "--model", "fast", "--json", "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert (scores["found"], scores["false_per_minute"], scores["findings_per_polyp"]) == (1, 0, 1)
    cli("predict", "data/exam.mp4", "--model", "fast", "--out", "out")
    stored = polypseg.evaluate_video("data", predictions="out", labels="times.csv" if words else None)
    assert 0 < stored.delay == scores["delay"] <= 0.3


@pytest.mark.usefixtures("masks")
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("recording,start,end\nexam,0,1", "names"),
        ("recording,start,end\ndata/exam,0,1", "no labels for clean/exam.mp4"),
        ("recording,start,end\ndata/exam,5,1\nclean/exam,,", "line 2: it ends before"),
        ("recording,start,end\ndata/exam,50,60\nclean/exam,,", "outside its frames"),
        ("recording,when\ndata/exam,5", "start and end"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, table, cause):
    (tmp_path / "times.csv").write_text(table)
    with pytest.raises(polypseg.PolypsegError, match=cause):
        polypseg.evaluate_video([tmp_path / "data", tmp_path / "clean"], "fast", labels=tmp_path / "times.csv")
