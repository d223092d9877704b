"""Ray is only ever started in another process, and inside `private_ray`, which keeps it on loopback."""

import subprocess
import sys

import pytest
from builders import PROGRAM, drifting, read_lines, read_table, save, write_video

PREDICT = ("predict", "in", "--model", "fast", "--no-overlay")

KILL_A_NODE = """
import pathlib, subprocess, sys, time
from polypseg.results.cluster import private_ray

def busy():
    logs = pathlib.Path("out").glob("*/exam/frames.jsonl")
    return sum(0 < log.read_bytes().count(b"\\n") < 180 for log in logs)

with private_ray():
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 2**27}
    cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
    try:
        node = cluster.add_node(**small)
        run = subprocess.Popen([*sys.argv[1:], "--ray", cluster.address])
        while busy() < 2:
            assert run.poll() is None, "the run ended before both nodes were at work"
            time.sleep(0.02)
        cluster.remove_node(node, allow_graceful=False)
        sys.exit(run.wait())
    finally:
        cluster.shutdown()
"""


@pytest.fixture
def same_as_plain(cli, tmp_path, polyp, clean):
    def build(recordings, frames):
        for number in range(recordings):
            images = drifting(clean, 5 + number) + drifting(polyp, frames)
            write_video(tmp_path / f"in/p{number}/exam.mp4", images, options={"preset": "ultrafast"})
            save(tmp_path / f"in/p{number}/still.png", polyp)
        cli(*PREDICT, "--out", "plain")
        assert len(read_table(tmp_path / "plain/findings.csv")) == recordings
        return check

    def check():
        for name in ("procedures.csv", "findings.csv", "images.csv"):
            assert read_table(tmp_path / "out" / name) == read_table(tmp_path / "plain" / name)
        for log in (tmp_path / "plain").rglob("*.jsonl"):
            assert len(read_lines(tmp_path / "out" / log.relative_to(tmp_path / "plain"))) == len(read_lines(log))

    return build


def test_a_local_cluster_gives_the_plain_runs_tables(tmp_path, same_as_plain):
    check = same_as_plain(3, 12)
    subprocess.run([*PROGRAM, *PREDICT, "--out", "out", "--ray", "local"], cwd=tmp_path, check=True, timeout=300)
    check()


def test_killing_one_of_two_nodes_loses_nothing_and_repeats_no_row(tmp_path, same_as_plain):
    check = same_as_plain(6, 200)
    command = [sys.executable, "-c", KILL_A_NODE, *PROGRAM, *PREDICT, "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=400)
    check()
