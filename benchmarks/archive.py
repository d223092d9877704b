"""An archive of short recordings of one name: growth with its size, a second run, and Ray."""

import os

from benchmarks.common import PROGRAM, run, write_clip

FRAMES, SIZE = 20, (320, 256)


def write_archive(folder, clip, count):
    for number in range(count):
        (folder / f"patient-{number}").mkdir(parents=True)
        os.link(clip, folder / f"patient-{number}/exam.mp4")
    return folder


def measure(scratch):
    clip = write_clip(scratch / "exam.mp4", FRAMES, SIZE, {"preset": "superfast"})
    archives = {count: write_archive(scratch / f"in{count}", clip, count) for count in (2, 100, 1000)}

    def predict(count, out, *options):
        return run(*PROGRAM, "predict", archives[count], "--no-overlay", "--out", scratch / out, *options)

    (small, small_memory), (large, large_memory) = predict(100, "small"), predict(1000, "large")
    yield "1,000 recordings", large, "100 recordings", small, "s"
    yield "1,000 recordings, peak memory", large_memory, "100 recordings", small_memory, "MB"
    yield "a second run", predict(1000, "large")[0], "the first", large, "s"

    # Two recordings start a worker on each core, so their time stands for the start-up.
    plain = small - predict(2, "start")[0]
    on_ray = predict(100, "ray", "--ray", "local")[0] - predict(2, "ray-start", "--ray", "local")[0]
    yield "--ray local, start-up aside", 98 / on_ray, "the plain run", 98 / plain, "recordings/s"
