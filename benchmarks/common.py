"""Inputs, peers and clocks that the benchmarks share.

Each benchmark's `measure` yields (work, polypseg's figure, the peer, its figure, unit).
"""

import os
import re
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from polypseg.datasets.discovery import find_datasets, paired_samples
from polypseg.media.images import encode_jpeg, encode_png
from polypseg.media.synthetic import synthetic_frames

PROGRAM = [sys.executable, "-m", "polypseg"]
DATA = Path(os.environ["POLYPSEG_DATA"]) if "POLYPSEG_DATA" in os.environ else None
TEST_SETS = [f"TestDataset/{name}" for name in ("Kvasir", "CVC-ClinicDB", "CVC-ColonDB", "CVC-300")]
CLEAN_SETS = [
    "PolypFree/test",
    *(f"MorePolypFree/{name}/test" for name in ("Colitis", "Instruments", "Lumen", "Children")),
]


@cache
def labelled_frames():
    """Kvasir's test frames if POLYPSEG_DATA is set, else generated ones."""
    if DATA is None:
        return synthetic_frames()
    return [sample.load() for sample in paired_samples(find_datasets([DATA / "TestDataset/Kvasir"]))[:20]]


def frames(size):
    return [cv2.resize(image, size) for image, _ in labelled_frames()]


def write_dataset(folder, count, size):
    files = [
        (encode_jpeg(cv2.resize(image, size)), encode_png(cv2.resize(mask.view(np.uint8), size) > 0))
        for image, mask in labelled_frames()
    ]
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number, (image, mask) in enumerate(islice(cycle(files), count)):
        (folder / f"images/{number}.jpg").write_bytes(image)
        (folder / f"masks/{number}.png").write_bytes(mask)
    return folder


def write_clip(path, count, size, options, rate=30):
    """H.264 of the real clip if POLYPSEG_DATA is set, else of a generated one, forwards and back."""
    import av

    from polypseg.media.synthetic import synthetic_clip
    from polypseg.media.video import Video

    if DATA is None:
        images = list(synthetic_clip())
    else:
        with closing(Video(DATA / "video/two-polyps.mp4")) as video:
            images = [frame.image() for frame in video]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options, width=size[0], height=size[1])
        for number, image in enumerate(islice(cycle(images + images[::-1]), count)):
            frame = av.VideoFrame.from_ndarray(cv2.resize(image, size), "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ms(work, items, count):
    """After two calls to warm up."""
    times = [seconds(lambda item=item: work(item)) for item in islice(cycle(items), count + 2)]
    return 1000 * statistics.median(times[2:])


def run(*words):
    """(seconds, peak megabytes) of a process. A small launcher keeps this process's memory out of the figure."""
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    return tuple(map(float, subprocess.check_output([sys.executable, "-c", launcher, *map(str, words)]).split()))


@contextmanager
def serving(*words):
    """The process and the address of a command that serves a page."""
    with subprocess.Popen([*PROGRAM, *map(str, words), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(match[1] for line in server.stderr if (match := re.search(r"is at (\S+)", line)))
        finally:
            server.terminate()


def pranet():
    """The speed baseline, with random weights, which take the same time as trained ones."""
    from polypseg.model_info import ModelInfo
    from polypseg.networks.model import Model
    from polypseg.networks.registry import build, parse_settings

    table = {"architecture": "pranet"}
    return Model(build(parse_settings(table), 352), ModelInfo(table, 352, False, {}, "")).eval()


def eager_mask(model, image):
    """Array to mask as research scripts do it: float32, batch 1, eager."""
    import torch

    with torch.no_grad():
        pixels = torch.from_numpy(cv2.resize(image, (352, 352))).permute(2, 0, 1)[None].contiguous() / 255
        logits = model.network(model.normalise(pixels.to(next(model.parameters()).device)))[-1]
        return torch.nn.functional.interpolate(logits, image.shape[:2], mode="bilinear")[0, 0].cpu().numpy() > 0
