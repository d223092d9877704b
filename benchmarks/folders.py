"""The command line on one file and on a folder."""

import sys

import torch

from benchmarks.common import PROGRAM, frames, run, seconds, write_dataset
from polypseg.inference.runtime import OnnxRuntime
from polypseg.media.images import read_image
from polypseg.model_info import SHIPPED, locate_model
from polypseg.parallel import map_ahead

COUNT = 1000


def measure(scratch):
    images = write_dataset(scratch / "data", COUNT, (640, 512)) / "images"
    torch_start = min(run(sys.executable, "-c", "import torch")[0] for _ in range(3))
    for name in SHIPPED:
        times = [
            run(*PROGRAM, "predict", images / "0.jpg", "--model", name, "--out", scratch / f"{name}{n}")[0]
            for n in range(3)
        ]
        yield f"predict one.jpg, {name}", min(times), "import torch", torch_start, "s"

    network = OnnxRuntime(locate_model("fast"), 1)
    framed = frames((network.info.size,) * 2)[0]
    alone = seconds(lambda: sum(1 for _ in map_ahead(network, [framed] * COUNT)))
    decoding = seconds(lambda: sum(1 for _ in map_ahead(read_image, images.iterdir())))
    options = "--model", "fast", "--no-overlay", "--device", "cpu"
    whole, memory = run(*PROGRAM, "predict", images, *options, "--out", scratch / "out")
    yield (
        f"{COUNT} JPEGs, fast, decoding aside",
        COUNT / (whole - decoding),
        "the network alone",
        COUNT / alone,
        "images/s",
    )

    many = write_dataset(scratch / "many", 10 * COUNT, (640, 512)) / "images"
    taken, most = run(*PROGRAM, "predict", many, *options, "--out", scratch / "many-out")
    yield f"{10 * COUNT:,} JPEGs, fast, peak memory", most, f"{COUNT:,} JPEGs", memory, "MB"
    yield (
        f"{10 * COUNT:,} JPEGs, fast, decoding aside",
        10 * COUNT / (taken - 10 * decoding),
        "the network alone",
        COUNT / alone,
        "images/s",
    )

    if torch.cuda.is_available():
        taken, _ = run(*PROGRAM, "predict", many, "--no-overlay", "--device", "cuda", "--out", scratch / "gpu")
        yield f"{10 * COUNT:,} JPEGs, accurate, GPU", 10 * COUNT / taken, "decoding alone", COUNT / decoding, "images/s"
