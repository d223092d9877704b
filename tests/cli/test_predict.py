import json
import os

import numpy as np
import pytest
from builders import read_lines, save, write_dicom
from PIL import Image

from polypseg import errors
from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.media.synthetic import synthetic_files
from polypseg.results.folder import folder_lock

FAST = ("--model", "fast", "--out", "out")


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def test_outputs_mirror_the_input(cli, tmp_path, frame, fast):
    path = save(tmp_path / "in/sub/é a.b.PNG", frame)
    write_dicom(tmp_path / "in/IM0001", [frame])
    for junk in (".DS_Store", "._1.jpg", "Thumbs.db", "notes"):
        (tmp_path / "in" / junk).write_text("junk")
    assert "Passed over 1 file of other kinds" in cli("predict", "in", *FAST).err
    assert names(tmp_path / "out") == [
        *("findings.csv", "images.csv", "index.html"),
        *("masks/IM0001.png", "masks/sub/é a.b.png", "overlays/IM0001.jpg", "overlays/sub/é a.b.jpg"),
        *("polypseg.json", "procedures.csv", "results.jsonl"),
    ]
    assert np.array_equal(Image.open(tmp_path / "out/masks/sub/é a.b.png"), fast(frame).mask * 255)
    row = read_lines(tmp_path / "out/results.jsonl")[1]
    assert (row["source"], row["width"], row["height"]) == (str(path), 600, 480)
    assert set(row["polyps"][0]) == {"box", "area", "score", "outline", "pixels"}


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([["x"]], ["1.png", "1.png.png"]),
        ([["x/1.jpg", "y/1.jpg", "x/1.jpg"]], ["x/1.png", "y/1.png"]),
        ([["x/1.jpg"], ["y"], ["y"], ["x/1.jpg"]], ["1.jpg.png", "1.png"]),
    ],
)
def test_like_names_never_replace_each_other(cli, tmp_path, frame, runs, expected):
    for name in ("x/1.jpg", "x/1.png", "y/1.jpg"):
        save(tmp_path / name, frame)
    for sources in runs:
        cli("predict", *sources, *FAST)
    assert names(tmp_path / "out/masks") == expected
    assert len(read_lines(tmp_path / "out/results.jsonl")) == 2


def test_a_damaged_file_is_named_and_the_rest_finish(cli, tmp_path, frame):
    whole = save(tmp_path / "in/3.jpg", frame).read_bytes()
    (tmp_path / "in/1.jpg").write_bytes(whole[:5000])
    (tmp_path / "in/2\x1b[31m.jpg").write_bytes(b"")
    shown = cli("predict", "in", *FAST, status=1).err
    assert "1.jpg" in shown and r"2\x1b[31m.jpg: the file is empty" in shown
    assert names(tmp_path / "out/masks") == ["3.png"]


def test_output_names_are_legal_on_windows_and_still_score(cli, tmp_path, scenes):
    for name in ("a:b", "a?b", "aux", "sub./c "):
        save(tmp_path / f"set/images/{name}.png", scenes[0][0])
        save(tmp_path / f"set/masks/{name}.png", scenes[0][1])
    cli("predict", "set/images", *FAST)
    assert names(tmp_path / "out/masks") == ["_aux.png", "a_b.png", "a_b.png.png", "sub_/c_.png"]
    for kind in ("images", "masks"):
        (tmp_path / f"set/{kind}/a?b.png").unlink()
    cli("evaluate", "set", "--predictions", "out")


def test_an_image_too_long_for_jpeg_is_done(cli, tmp_path):
    cli("predict", save(tmp_path / "a.png", np.full((4, 70_000, 3), 99, np.uint8)), *FAST)
    assert Image.open(tmp_path / "out/masks/a.png").size == (70_000, 4)


def test_a_second_run_redoes_only_what_changed(cli, tmp_path, scenes):
    for name in "abcd":
        save(tmp_path / f"in/{name}.bmp", scenes[0][0])
    cli("predict", "in", *FAST)
    kept = (tmp_path / "out/masks/a.png").stat().st_mtime_ns
    stamp = (tmp_path / "in/b.bmp").stat()
    os.utime(save(tmp_path / "in/b.bmp", scenes[3][0]), ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    (tmp_path / "out/masks/c.png").unlink()
    log = tmp_path / "out/results.jsonl"
    log.write_bytes(log.read_bytes()[:-20])

    assert "1 done earlier" in cli("predict", "in", *FAST).err
    assert {row["name"]: len(row["polyps"]) for row in read_lines(log)} == {"a": 1, "b": 0, "c": 1, "d": 1}
    assert len(read_lines(log)) == 4 and (tmp_path / "out/masks/a.png").stat().st_mtime_ns == kept

    (tmp_path / "in/a.bmp").write_bytes(b"")
    cli("predict", "in", *FAST, status=1)
    assert names(tmp_path / "out/masks") == ["b.png", "c.png", "d.png"]


@pytest.mark.parametrize("other", [("--model", "accurate"), ("--threshold", "0.7")])
def test_other_settings_are_never_mixed_in(cli, tmp_path, frame, other):
    save(tmp_path / "a.jpg", frame)
    cli("predict", "a.jpg", *FAST)
    assert "another model or other settings" in cli("predict", "a.jpg", *FAST, *other, status=2).err


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_outputs_are_never_read_as_inputs(cli, tmp_path, frame, out):
    save(tmp_path / "in/a.jpg", frame)
    for _ in range(2):
        cli("predict", "in", "--model", "fast", "--out", out)
    assert names(tmp_path / out / "masks") == ["a.png"]
    cli("predict", f"{out}/overlays", "--model", "fast", "--out", out, status=2)


def test_a_datasets_own_masks_are_never_overwritten(cli, tmp_path, scenes):
    save(tmp_path / "out/images/a.jpg", scenes[0][0])
    label = save(tmp_path / "out/masks/a.png", scenes[0][1]).read_bytes()
    assert "did not write it" in cli("predict", "out/images", *FAST, status=2).err
    assert (tmp_path / "out/masks/a.png").read_bytes() == label


def test_prelabels_read_back_as_a_dataset(cli, tmp_path, scenes, fast):
    for number, (image, _) in enumerate(scenes):
        save(tmp_path / f"in/{number}.png", image)
    cli("predict", "in", *FAST, "--coco")
    assert len(json.loads((tmp_path / "out/coco.json").read_text())["annotations"]) == 4
    for sample, (image, _) in zip(paired_samples(find_datasets([tmp_path / "out/coco.json"])), scenes, strict=True):
        assert np.array_equal(sample.load()[1], fast(image).mask)


@pytest.mark.parametrize("runs", [[["in"]], [["in/x"], ["in/y"]]])
def test_prelabels_pair_again_across_subfolders_and_equal_stems(cli, tmp_path, scenes, fast, runs):
    for name, (image, _) in zip(("x/1.png", "x/1.bmp", "y/1.png"), scenes, strict=False):
        save(tmp_path / "in" / name, image)
    for sources in runs:
        cli("predict", *sources, *FAST, "--coco")
    # Without the stored paths, as when the file has been to a labelling tool and back.
    (tmp_path / "in/coco.json").write_text((tmp_path / "out/coco.json").read_text().replace('"path"', '"gone"'))
    for given in ("out/coco.json", "in"):
        pairs = [sample.load() for sample in paired_samples(find_datasets([tmp_path / given]))]
        assert len(pairs) == 3 and all(np.array_equal(mask, fast(image).mask) for image, mask in pairs)


@pytest.mark.parametrize("words", [["missing.jpg"], ["."], ["a", "--device", "tpu"], []])
def test_wrong_calls_exit_with_2_and_write_nothing(cli, tmp_path, words):
    cli("predict", *words, status=2)
    assert names(tmp_path) == []


def test_the_demo_says_that_its_frames_are_synthetic(cli, tmp_path):
    shown = cli("demo").out
    assert "synthetic" in shown and "predict YOUR_FOLDER" in shown
    rows = read_lines(tmp_path / "polypseg-demo/results.jsonl")
    assert [len(row["polyps"]) for row in rows] == [1, 1, 2, 0]


def test_the_demo_replaces_what_other_weights_left(cli, tmp_path):
    cli("demo")
    record = tmp_path / "polypseg-demo/polypseg.json"
    fresh = json.loads(record.read_text())
    record.write_text(json.dumps(fresh | {"model_sha256": "0" * 64}))
    (tmp_path / "polypseg-demo/masks/synthetic-1.png").unlink()
    cli("demo")
    assert json.loads(record.read_text()) == fresh
    assert (tmp_path / "polypseg-demo/masks/synthetic-1.png").exists()


def test_the_demo_removes_nothing_while_another_run_is_in_its_folder(cli, tmp_path, monkeypatch):
    def on_wait(_):
        seen.append((tmp_path / "polypseg-demo/results.jsonl").exists())
        other.release()

    cli("demo")
    seen, other = [], folder_lock(tmp_path / "polypseg-demo")
    monkeypatch.setattr("polypseg.cli.locking.say", on_wait)
    other.acquire()
    cli("demo")
    assert seen == [True]


def test_the_demo_keeps_other_results_in_its_folder(cli, tmp_path):
    (tmp_path / "mine.jpg").write_bytes(synthetic_files()["synthetic-1.jpg"])
    cli("predict", "mine.jpg", "--out", "study")
    cli("demo", "--out", "study")
    cli("demo", "--out", "study")
    assert len(read_lines(tmp_path / "study/results.jsonl")) == 5
    assert (tmp_path / "study/masks/mine.png").exists()


def test_a_missing_extra_gets_its_install_command(cli, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    assert '-m pip install "polypseg[train]"' in cli("train", "fast", "--data", "a", "--out", "b", status=2).err
    assert '-m pip install "polypseg[web]"' in cli("serve", status=2).err
