"""The command line on one file and on a folder."""

import sys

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
    many, memory = write_dataset(scratch / "many", 10 * COUNT, (640, 512)) / "images", []
    for folder, times in ((images, 1), (many, 10)):
        taken, peak = run(*PROGRAM, "predict", folder, *options, "--out", scratch / f"out{times}")
        memory.append(peak)
        rate = COUNT / (taken / times - decoding)
        yield f"{times * COUNT:,} JPEGs, fast, decoding aside", rate, "the network alone", COUNT / alone, "images/s"
    yield f"{10 * COUNT:,} JPEGs, fast, peak memory", memory[1], f"{COUNT:,} JPEGs", memory[0], "MB"
