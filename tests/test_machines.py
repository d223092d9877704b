import subprocess
import sys

import pytest
from builders import save, write_video

from polypseg import parallel
from polypseg.files import write_whole

# Takes away what Windows lacks, then predicts.
WITHOUT_UNIX = """
import os, signal, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios"]))
for name in ("sched_getaffinity", "getuid", "geteuid", "mkfifo", "fork"):
    os.__dict__.pop(name, None)
for name in ("SIGHUP", "SIGKILL", "SIGALRM"):
    signal.__dict__.pop(name, None)
from polypseg.cli.main import main
main(["predict", "in", "--model", "fast", "--device", "cpu"])
"""


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/jobs/7", {"jobs/7/cpu.max": "max 100000", "jobs/cpu.max": "50000 100000"}, 1),
        ("4:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_the_core_count_follows_the_containers_quota(tmp_path, monkeypatch, own, files, cores):
    for name, text in (files | {"own": own}).items():
        write_whole(tmp_path / name, text + "\n")
    monkeypatch.setattr(parallel, "_GROUPS", tmp_path)
    monkeypatch.setattr(parallel, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert parallel.core_count.__wrapped__() == cores


def test_predicting_needs_no_unix_only_call(tmp_path, frame):
    save(tmp_path / "in/a.jpg", frame)
    write_video(tmp_path / "in/b.mp4", [frame] * 2)
    done = subprocess.run([sys.executable, "-c", WITHOUT_UNIX], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
