"""A frame, a folder and training on a GPU, beside PraNet. Yields nothing without one."""

from itertools import islice

import cv2
import torch

from benchmarks.common import PROGRAM, eager_mask, frames, median_ms, pranet, run, seconds, write_dataset
from benchmarks.frames import array_to_mask
from benchmarks.training import both_rates
from polypseg.model_info import SHIPPED

COUNT, PLAIN_COUNT = 4000, 200


def plain_loop(model, paths, out):
    for path in paths:
        mask = eager_mask(model, cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB))
        cv2.imwrite(f"{out}/{path.stem}.png", mask.astype("uint8") * 255)


def measure(scratch):
    if not torch.cuda.is_available():
        return
    usual, peer = frames((640, 512)), pranet().cuda()
    eager = median_ms(lambda image: eager_mask(peer, image), usual, 100)
    for name in SHIPPED:
        yield f"a frame, {name}", array_to_mask(name, usual, 300, "cuda"), "PraNet, eager", eager, "ms"

    data = write_dataset(scratch / "data", COUNT, (640, 512))
    plain = PLAIN_COUNT / seconds(lambda: plain_loop(peer, islice(data.glob("images/*"), PLAIN_COUNT), scratch))
    taken, _ = run(*PROGRAM, "predict", data / "images", "--no-overlay", "--device", "cuda", "--out", scratch / "out")
    yield f"{COUNT:,} JPEGs, accurate, with start-up", COUNT / taken, "OpenCV and eager PraNet", plain, "images/s"

    ours, plain = both_rates(scratch, data, "network={architecture='pranet'}", "size=352")
    yield "train PraNet", ours, "a plain loop", plain, "images/s"
