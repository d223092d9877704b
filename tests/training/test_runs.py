import errno
import json
import os
import pathlib
import signal
import socket
import subprocess
import sys
import tomllib

import pytest
import torch
from builders import PROGRAM, TINY_RECIPE, blob, blob_dataset, dice, save
from safetensors.torch import load_file

from polypseg import PolypsegError, Segmenter
from polypseg.networks.loading import load_model
from polypseg.training import export as exporting
from polypseg.training.distillation import distillation_loss

TRAIN = ("train", "tiny.toml", "--data", "data", "--device", "cpu")

# Dies by SIGKILL with half of the third checkpoint on disk.
KILLED_WHILE_SAVING = """
import os, pathlib, signal
from polypseg.cli.main import main
write, saves = pathlib.Path.write_bytes, []
def write_bytes(path, data):
    saves.extend([path] * ("checkpoint" in path.name))
    if len(saves) == 3:
        write(path, data[: len(data) // 2])
        os.kill(os.getpid(), signal.SIGKILL)
    return write(path, data)
pathlib.Path.write_bytes = write_bytes
main()
"""

# Each process of a run saves the network that it ended with.
SAVE_EACH_RANK = """
import os
from safetensors.torch import save_file
from polypseg.cli.main import main
from polypseg.training.loop import Trainer
fit = Trainer.fit
def fit_and_save(self, *arguments):
    state = fit(self, *arguments)
    save_file({k: v.contiguous() for k, v in self.model.network.state_dict().items()}, f"rank{os.environ['RANK']}")
    return state
Trainer.fit = fit_and_save
main()
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path):
    blob_dataset(tmp_path / "data")
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE)


def same_weights(first, second):
    first, second = (load_file(run / "model.safetensors") for run in (first, second))
    return all(torch.equal(first[name], second[name]) for name in first)


def test_a_run_learns_and_ends_with_a_model_for_predict(cli, tmp_path):
    for seed in (50, 51):
        image, mask = blob(seed)
        image[mask, 1] = 40
        save(tmp_path / f"clean/{seed}.png", image)
    blob_dataset(tmp_path / "more/train", 4, first=20)
    (blob_dataset(tmp_path / "more/test", 1) / "images/0.png").write_bytes(b"a test frame must never be opened")
    shown = cli(*TRAIN[:4], "more", *TRAIN[4:], "--polyp-free", "clean", "--out", "run", "--set", "epochs=20")
    assert "12 pairs" in shown.err and "After" in shown.out

    segment, (image, truth) = Segmenter(tmp_path / "run"), blob(99)
    assert dice(segment(image).mask, truth) > 0.8
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert sum(segment.info.training_data.values()) + len(record["validation"]) == 18
    assert "Validation Dice" in (tmp_path / "run/curves.html").read_text()
    cli("predict", "data/images", "--model", "run")
    cli("export", "run", "--out", "small.onnx", "--compact", "--images", "data/images", "--min-score", "0.25")
    assert Segmenter(tmp_path / "small.onnx").rule.min_score == 0.25
    assert dice(Segmenter(tmp_path / "small.onnx")(image).mask, segment(image).mask) > 0.99
    cli("export", "small.onnx", "--out", "wide.onnx", "--threshold", "0.3")
    assert Segmenter(tmp_path / "wide.onnx").rule.adjustable == {"threshold": 0.3, "min_score": 0.25}


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_student_learns_what_only_its_teacher_knows(cli, tmp_path, monkeypatch, share):
    shown = []

    def counted(logits, teacher, images, size):
        shown.append(len(images))
        return distillation_loss(logits, teacher, images, size)

    monkeypatch.setattr("polypseg.training.loop.distillation_loss", counted)
    cli(*TRAIN, "--out", "teacher", "--set", "epochs=20", "--set", "terms=Ask first.")
    for path in blob_dataset(tmp_path / "unlabelled").glob("masks/*"):
        save(path, blob(0)[1] & False)
    taught = ("--set", "teacher=teacher", "--set", "teacher_loss=100", "--set", f"teacher_share={share}")
    cli(*TRAIN[:3], "unlabelled", "--out", "student", "--set", "epochs=20", *taught)
    student, (image, truth) = Segmenter(tmp_path / "student"), blob(99)
    assert dice(student(image).mask, truth) > 0.7
    assert set(shown) == {share * tomllib.loads(TINY_RECIPE)["batch"]}
    assert set(student.info.training_data) == {"data", "unlabelled"} and "Ask first." in student.info.terms


def test_a_run_killed_during_a_save_resumes_to_the_same_weights(cli, tmp_path):
    for seed in range(50, 54):
        save(tmp_path / f"clean/{seed}.png", blob(seed)[0] // 2)
    stateful = ("optimizer.averaging=0.5", "sampling.hard_negatives=9", "sampling.hard_polyps=9", "artefacts.glare=0.5")
    train = [*TRAIN, "--polyp-free", "clean", *(f"--set={each}" for each in stateful)]
    words = [*train, "--out", "killed", "--checkpoint-seconds", "0"]
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *words], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert "finish it with --resume" in cli("predict", "data", "--model", "killed", status=2).err
    cli("export", "killed/checkpoint.safetensors", "--out", "early.onnx")
    average = load_file(tmp_path / "killed/checkpoint.safetensors")["average/decoder.head.weight"]
    assert torch.equal(load_model(tmp_path / "early.onnx").network.decoder.head.weight, average)
    cli(*words, "--resume")
    cli(*train, "--out", "whole")
    assert same_weights(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.parametrize("first", [["--minutes", "0.002", "--set", "epochs=1e6"], ["--set", "epochs=0.5"]])
def test_more_minutes_extend_a_finished_run_whatever_ended_it(cli, tmp_path, first):
    def outputs():
        return json.loads((tmp_path / "run/history.json").read_text()), (tmp_path / "run/model.onnx").read_bytes()

    cli(*TRAIN, "--out", "run", *first)
    history, model = outputs()
    cli(*TRAIN, "--out", "run", *first, "--resume")
    assert outputs() == (history, model)
    cli(*TRAIN, "--out", "run", *first, "--resume", "--minutes", (history[-1]["seconds"] + 0.5) / 60)
    longer, other = outputs()
    assert longer[: len(history)] == history and longer[-1]["step"] > history[-1]["step"] and other != model


def test_a_run_goes_on_with_the_built_in_recipe_that_it_began_with(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("polypseg.training.recipe.RECIPE_FOLDER", tmp_path)
    cli("train", "tiny", *TRAIN[2:], "--out", "run", "--set", "epochs=0.5")
    for name in ("tiny", "other"):
        (tmp_path / f"{name}.toml").write_text(TINY_RECIPE.replace("batch = 4", "batch = 2"))
    assert "different batch" in cli("train", "other", *TRAIN[2:], "--out", "run", "--resume", status=2).err
    assert "12 images" in cli("train", "tiny", *TRAIN[2:], "--out", "run", "--resume", "--set", "epochs=1").out


def test_a_full_disk_leaves_the_last_checkpoint_whole(cli, tmp_path, monkeypatch):
    write = pathlib.Path.write_bytes

    def fill_up(path, data):
        if "checkpoint" in path.name and (tmp_path / "run/checkpoint.safetensors").exists():
            write(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(pathlib.Path, "write_bytes", fill_up)
        assert "No space left" in cli(*TRAIN, "--out", "run", status=1).err
    assert not list((tmp_path / "run").glob(".partial*"))
    cli(*TRAIN, "--out", "run", "--resume")
    cli(*TRAIN, "--out", "whole")
    assert same_weights(tmp_path / "run", tmp_path / "whole")


def test_a_run_is_never_overwritten_or_resumed_with_other_settings(cli, tmp_path):
    cli(*TRAIN, "--out", "run", "--set", "batch=1", "--set", "epochs=0.3")
    again = (*TRAIN, "--out", "run", "--set", "batch=1", "--set", "epochs=0.3")
    assert "--resume" in cli(*again, status=2).err
    assert "different seed" in cli(*again, "--resume", "--set", "seed=1", status=2).err
    save(tmp_path / "data/masks/0.png", blob(77)[1])
    assert "different labels" in cli(*again, "--resume", status=2).err
    assert "not an empty folder" in cli(*TRAIN, "--out", "data", status=2).err


def test_the_clock_ends_a_half_precision_run_that_has_epochs_left(cli, tmp_path):
    cli(*TRAIN, "--out", "run", "--set", "epochs=1e6", "--minutes", "0.01", "--set", "precision=bf16")
    assert (tmp_path / "run/model.onnx").exists()


def test_damaged_data_stops_a_run_before_it_starts(cli, tmp_path):
    (tmp_path / "data/images/3.png").write_bytes(b"")
    assert "3.png" in cli(*TRAIN, "--out", "run", status=1).err
    assert not (tmp_path / "run").exists()


def test_finetuning_starts_offline_from_the_shipped_weights(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_pretrained", None)
    words = ("train", "finetune", "--data", "data", "--out", "run", "--set", "epochs=0.4", "--set", "batch=2")
    assert "--from" in cli(*words, status=2).err
    shown = cli(*words, "--from", "fast", "--set", "validation.keep=last").out
    assert "Before" in shown and "After" in shown
    tuned, shipped = load_model(tmp_path / "run"), load_model("fast")
    assert 0 < max((a - b).abs().max() for a, b in zip(tuned.parameters(), shipped.parameters(), strict=True)) < 0.01
    assert tuned.info.training_data == shipped.info.training_data | {"data": 10}
    assert "Non-commercial" in tuned.info.terms

    cli("export", "run", "--average-with", "fast", "--out", "mean.onnx")
    trios = zip(*(each.parameters() for each in (load_model(tmp_path / "mean.onnx"), tuned, shipped)), strict=True)
    assert all(torch.equal(mean, (first + second) / 2) for mean, first, second in trios)
    assert "one network" in cli("export", "run", "--average-with", "accurate", "--out", "no.onnx", status=2).err


def test_an_export_that_frames_differently_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(
        exporting.Segmenter,
        "__call__",
        lambda self, image: exporting.segment_with(self.runtime, image[::-1].copy(), self.rule),
    )
    with pytest.raises(PolypsegError, match="differs"):
        exporting.export(load_model("fast"), tmp_path / "out/a.onnx")
    assert list((tmp_path / "out").iterdir()) == []


def test_two_processes_share_weights_and_dcrnets_memory(tmp_path):
    (tmp_path / "each.py").write_text(SAVE_EACH_RANK)
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    network = "network={architecture='dcrnet', backbone='test_resnet', memory=40}"
    done = subprocess.run(
        [*launch, "each.py", *TRAIN, "--out", "run", "--set", network], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("After") == 1
    first, second = load_file(tmp_path / "rank0"), load_file(tmp_path / "rank1")
    assert all(torch.equal(first[name], second[name]) for name in first if "running" not in name)
    assert first["exterior.memory.filled"].sum() == 20  # five steps of the whole batch of four
    assert (tmp_path / "run/model.onnx").exists()


def test_slurms_tasks_form_one_run_also_inside_an_interactive_allocation(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_PORT": str(free.getsockname()[1]), "SLURM_JOB_NAME": "interactive", "SLURM_NODEID": "0"}
    shared |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NTASKS_PER_NODE", "SLURM_STEP_NUM_TASKS"), "2")
    tasks = [
        subprocess.Popen(
            [*PROGRAM, *TRAIN, "--out", "run"],
            cwd=tmp_path,
            env=os.environ | shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    assert [b"After" in task.communicate()[0] for task in tasks] == [True, False]
    assert [task.returncode for task in tasks] == [0, 0]


def test_a_table_trains_scores_and_resumes(cli, tmp_path):
    (tmp_path / "t.toml").write_text(
        'recipe = "tiny.toml"\nprotocol = "pranet"\n[rows]\nFull = []\n"No UCA" = ["network.uca=false"]'
    )
    blob_dataset(tmp_path / "unseen", 3, first=40)
    words = ("table", "t.toml", "--data", "data", "--out", "t", "--seeds", "2", "--set", "epochs=0.5")
    assert "also training frames" in cli(*words, "--test", "data", status=2).err
    cli(*words, "--test", "unseen", "--row", "Full")
    stamp = (tmp_path / "t/full/seed-1/model.onnx").stat().st_mtime_ns
    assert cli(*words, "--test", "unseen").out.count("±") == 4
    assert (tmp_path / "t/full/seed-1/model.onnx").stat().st_mtime_ns == stamp
    assert "| No UCA | 2 |" in (tmp_path / "t/table.md").read_text()
