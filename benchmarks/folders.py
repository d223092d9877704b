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
    whole, _ = run(*PROGRAM, "predict", images, "--model", "fast", "--no-overlay", "--out", scratch / "out")
    yield (
        f"{COUNT} JPEGs, fast, decoding aside",
        COUNT / (whole - decoding),
        "the network alone",
        COUNT / alone,
        "images/s",
    )
