"""The same work through the command line and HTTP, against Python, on a small and a large input."""

import time

import httpx2

import polypseg
from benchmarks.common import PROGRAM, run, seconds, serving, write_clip, write_dataset
from polypseg.parallel import map_ahead, worker_count

IMAGE_COUNTS = 5, 200
CLIPS = (60, (640, 512)), (600, (1280, 720))


def post_batch(address, paths):
    files = [("file", (path.name, path.read_bytes())) for path in paths]
    httpx2.post(f"{address}/api/batch?output=masks", files=files, timeout=None).raise_for_status()


def run_job(address, path):
    job = httpx2.post(f"{address}/api/jobs", content=path.read_bytes(), timeout=None).raise_for_status().json()
    while job["state"] != "done":
        if job["state"] == "failed":
            raise RuntimeError(job["error"])
        time.sleep(0.1)
        job = httpx2.get(f"{address}/api/jobs/{job['id']}").json()


def on_images(data, segment, address):
    paths = sorted(data.glob("images/*"))
    work = f"{len(paths)} images"
    python = seconds(lambda: [None for _ in map_ahead(lambda path: segment(path).mask, paths)])
    command, _ = run(*PROGRAM, "predict", data / "images", "--no-overlay", "--out", data / "out")
    yield f"{work}, predict", command, "Segmenter", python, "s"
    yield f"{work}, /api/batch", seconds(lambda: post_batch(address, paths)), "Segmenter", python, "s"
    command, _ = run(*PROGRAM, "evaluate", data, "--model", "accurate")
    yield f"{work}, evaluate", command, "polypseg.evaluate", seconds(lambda: polypseg.evaluate(data, "accurate")), "s"
    command, _ = run(*PROGRAM, "check", data)
    yield f"{work}, check", command, "polypseg.check", seconds(lambda: polypseg.check(data)), "s"


def on_video(path, count, segment, address):
    """Only the command and the job write an overlay and clips."""
    python = seconds(lambda: [None for _ in segment.video(path)])
    command, _ = run(*PROGRAM, "predict", path, "--out", path.with_suffix(""))
    yield f"{count} frames, predict", command, "Segmenter.video", python, "s"
    yield f"{count} frames, /api/jobs", seconds(lambda: run_job(address, path)), "Segmenter.video", python, "s"


def measure(scratch):
    segment = polypseg.Segmenter(workers=worker_count())
    with serving("serve") as (_, address):
        for count in IMAGE_COUNTS:
            yield from on_images(write_dataset(scratch / f"{count}-images", count, (720, 576)), segment, address)
        for count, size in CLIPS:
            clip = write_clip(scratch / f"{count}.mp4", count, size, {"preset": "superfast"})
            yield from on_video(clip, count, segment, address)
